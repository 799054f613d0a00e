#!/usr/bin/env bash
# Runs a command beside a temporary OpenSearch cluster on loopback:
#
#   opensearch/cluster.sh NODES COMMAND [ARGUMENT...]
#
# The command finds the nodes' URLs in LOTUS_OPENSEARCH and their process ids in
# LOTUS_OPENSEARCH_PIDS, both separated by commas. The first run installs
# OpenSearch with micromamba and its k-NN plugin with mvn, under LOTUS_CI_CACHE.
# LOTUS_OPENSEARCH_VERSION may name another version, such as 2.19.1.
set -euo pipefail

die() {
  echo "opensearch/cluster.sh: $1" >&2
  exit 1
}

[[ $# -ge 2 && $1 =~ ^[1-9]$ ]] || die "usage: opensearch/cluster.sh NODES COMMAND [ARGUMENT...]"
nodes=$1
shift

version=${LOTUS_OPENSEARCH_VERSION:-3.5.0}
port=${LOTUS_OPENSEARCH_PORT:-19200}
heap=${LOTUS_OPENSEARCH_HEAP:-1g}
# This lies outside the home directory because root must run OpenSearch as another user.
prefix=${LOTUS_CI_CACHE:-/var/tmp/lotusfilter-ci-$EUID}/opensearch-$version
home=$prefix/libexec/opensearch

install_opensearch() {
  for tool in micromamba mvn; do
    command -v $tool >/dev/null || die "install $tool, which fetches a part of OpenSearch"
  done
  rm -rf "$prefix"
  local packages=("opensearch=$version")
  [[ $version != 2.* ]] || packages+=(openjdk=21) # later ones lack the Security Manager
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
  mvn --quiet --batch-mode dependency:copy -DoutputDirectory="$prefix" \
    -Dartifact=org.opensearch.plugin:opensearch-knn:$version.0:zip
  mkdir -p "$home/plugins/opensearch-knn"
  (cd "$home/plugins/opensearch-knn" && "$prefix/bin/jar" --extract --file "$prefix/opensearch-knn-$version.0.zip")
  touch "$prefix/complete"
}
[[ -f $prefix/complete ]] || install_opensearch >&2

work_directory=$(mktemp -d "${TMPDIR:-/var/tmp}/lotusfilter-opensearch.XXXXXX")
name=$(basename "$work_directory")
pids=()
stop_cluster() {
  kill -KILL "${pids[@]}" 2>/dev/null || true
  rm -rf "$work_directory"
}
trap stop_cluster EXIT

as_user=()
if [[ $EUID -eq 0 ]]; then
  as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
fi

urls=() seeds=() names=()
for ((i = 0; i < nodes; i++)); do
  urls+=("http://127.0.0.1:$((port + i))")
  seeds+=("127.0.0.1:$((port + 100 + i))")
  names+=("node$i")
done
join_with_commas() { (IFS=, && echo "$*"); }

for ((i = 0; i < nodes; i++)); do
  node=$work_directory/node$i
  mkdir -p "$node"/{data,logs,tmp}
  cp -r "$home/config" "$node/config"
  # The stock options name the agent and the logs relative to the installation.
  sed -i -e "s|agent/|$home/agent/|" -e "s|logs/|$node/logs/|" -e '/^-Xm[sx]/d' "$node/config/jvm.options"
  cat >"$node/config/opensearch.yml" <<YAML
cluster.name: $name
node.name: node$i
path.data: $node/data
path.logs: $node/logs
network.host: 127.0.0.1
http.port: $((port + i))
transport.port: $((port + 100 + i))
discovery.seed_hosts: [$(join_with_commas "${seeds[@]}")]
cluster.initial_cluster_manager_nodes: [$(join_with_commas "${names[@]}")]
cluster.routing.allocation.disk.threshold_enabled: false
YAML
  # The benchmarks compare with the engine's own MMR, which version 2 lacks.
  [[ $version == 2.* ]] ||
    echo 'cluster.search.enabled_system_generated_factories: [mmr_over_sample_factory, mmr_rerank_factory]' >>"$node/config/opensearch.yml"
  [[ $EUID -ne 0 ]] || chown -R 65534:65534 "$work_directory"
  OPENSEARCH_JAVA_HOME=$prefix/lib/jvm OPENSEARCH_PATH_CONF=$node/config OPENSEARCH_TMPDIR=$node/tmp \
    OPENSEARCH_JAVA_OPTS="-Xms$heap -Xmx$heap" "${as_user[@]}" "$home/bin/opensearch" >"$node/output" 2>&1 &
  pids+=($!)
  disown
done

# The name proves that the port is ours, and not that of a cluster which was there before.
is_ready() {
  local health
  health=$(curl --silent --fail --noproxy '*' "${urls[0]}/_cluster/health?wait_for_nodes=$nodes&timeout=1s") &&
    [[ $health == *"$name"* ]]
}
deadline=$((SECONDS + 600))
until grep -qs '] started' "$work_directory/node0/output" && is_ready; do
  for pid in "${pids[@]}"; do
    if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 20 "$work_directory"/node*/output >&2
      die "the cluster did not start"
    fi
  done
  sleep 1
done

LOTUS_OPENSEARCH=$(join_with_commas "${urls[@]}") LOTUS_OPENSEARCH_PIDS=$(join_with_commas "${pids[@]}") "$@"
