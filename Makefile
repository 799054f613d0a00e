# Each target does its own set-up; docs/install.md lists the settings.

.PHONY: demo faiss install test test-go test-arm64 test-systems test-generated test-modules test-static test-cluster test-server \
	lint dist bench bench-quick bench-data bench-pgvector bench-opensearch
.NOTPARALLEL:

# .faiss.env holds the exports that a FAISS outside the system's paths needs.
WITH_FAISS = . '$(CURDIR)/.faiss.env' &&
GO = $(WITH_FAISS) go
# Each variant repeats only the packages whose results it can change.
# The race detector: packages whose tests run goroutines over shared state.
RACE_PACKAGES = . ./cmd/... ./collection ./eval ./examples/service ./faiss ./filter ./table \
	$(addprefix ./internal/,build cutoff guard hnsw join learn parallel server space)
# purego and arm64: packages with assembly, and those that depend on its exact rounding.
KERNEL_PACKAGES = ./simd ./table $(addprefix ./internal/,prefetch hnsw join sketch space)
# No cgo: packages that have other code without FAISS, or search through it.
NO_CGO_PACKAGES = . ./cmd/... ./collection ./internal/hnsw ./internal/server
MODULES = . bench eino examples/pgvector opensearch pgvector simd/gen
VERSION ?= $(shell git describe --tags --always)

demo: faiss
	@$(GO) run ./cmd/lotusfilter demo

faiss:
	@scripts/install-faiss.sh >.faiss.env
	@if [ -s .faiss.env ]; then echo 'To run go without make, first:'; cat .faiss.env; fi >&2

install: faiss
	$(GO) install ./cmd/lotusfilter

test: test-go test-arm64 test-systems test-generated test-modules

# Packages are tested concurrently, where OpenMP threads that spin starve each other.
test-go: export OMP_WAIT_POLICY = passive
test-go: faiss
	$(GO) test -timeout 30m ./...
	$(GO) test -timeout 30m -short -race $(RACE_PACKAGES)
	$(GO) test -short -tags purego $(KERNEL_PACKAGES)
	CGO_ENABLED=0 go test $(NO_CGO_PACKAGES)
	go vet -tags nofaiss ./...

test-arm64:
ifeq ($(shell go env GOHOSTARCH),arm64)
	@echo 'This is an arm64 machine: test-go runs the NEON kernels.'
else
	@command -v qemu-aarch64 >/dev/null || scripts/apt-install.sh qemu-user
	CGO_ENABLED=0 GOARCH=arm64 go test -short -exec qemu-aarch64 $(KERNEL_PACKAGES) ./filter
endif

# These are compiled, but not run.
test-systems:
	for system in windows/amd64 darwin/arm64; do \
		CGO_ENABLED=0 GOOS=$${system%/*} GOARCH=$${system#*/} go build ./... ./pgvector/... ./opensearch/... || exit; \
	done

test-generated:
	scripts/check-generated.sh

# go.work can hide a requirement that the library's own go.mod lacks.
test-modules: faiss
	GOWORK=off go mod tidy -diff
	$(GO) -C bench test ./...
	$(GO) -C eino test ./...
	$(GO) -C examples/pgvector test ./...
	go -C pgvector test ./...
	go -C opensearch test ./...

# Not part of test: an earlier FAISS install may need compiling again for its static archives.
test-static:
	scripts/build-static.sh -o dist/static/lotusfilter ./cmd/lotusfilter
	! ldd dist/static/lotusfilter
	dist/static/lotusfilter demo

test-cluster:
	opensearch/cluster.sh 3 go -C opensearch test -count=1 -timeout=1h -v .

# Needs schemathesis.
test-server: faiss
	$(GO) test -count=1 -timeout=1h -run Kills -v ./collection -kills 200
	$(GO) test -run NONE -fuzz Filter -fuzztime 30s ./collection
	$(WITH_FAISS) scripts/check-server.sh

# Needs golangci-lint v2, ruff and mypy (with numpy); .ci/run installs them.
lint: faiss
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	$(WITH_FAISS) for module in $(MODULES); do (cd $$module && go vet ./... && golangci-lint run ./...) || exit; done
	ruff check .
	mypy --config-file bench/python/pyproject.toml bench/python faiss/testdata

dist:
	mkdir -p dist
	git archive --prefix=lotusfilter-$(VERSION)/ -o dist/lotusfilter-$(VERSION).tar.gz HEAD

bench: faiss bench-data
	$(GO) run ./bench/cmd/lotusbench

bench-quick: faiss bench-data
	$(GO) run ./bench/cmd/lotusbench -quick

STORE_BENCH = test -tags storebench -run NONE -bench $(or $(BENCH),.) -benchtime 1x -timeout 2h

bench-pgvector: faiss bench-data
	$(GO) -C pgvector $(STORE_BENCH)

bench-opensearch: faiss bench-data
	$(WITH_FAISS) opensearch/cluster.sh 1 go -C opensearch $(STORE_BENCH)

bench-data:
	bench/setup.sh
