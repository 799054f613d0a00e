//go:build cgo && !nofaiss

// Linking stored vectors into a graph, as IndexHNSW::add does. That call allocates for
// every stored vector each time, and cannot stop for searches.
#include <faiss/impl/DistanceComputer.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "../internal/hnsw/faiss_versions.hpp"
#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

// Up to 1.15.0 an insertion takes a lock for each node. Later versions have no add_with_locks.
#if LOTUS_FAISS_VERSION >= 1'15'01
struct Locks {
    explicit Locks(size_t) {}
};
#elif __has_include(<faiss/impl/hnsw/LockVector.h>)
using Locks = LockVector;
#else
struct Locks : std::vector<omp_lock_t> {
    explicit Locks(size_t n) : vector(n) {
        for (auto& lock : *this) omp_init_lock(&lock);
    }
    ~Locks() {
        for (auto& lock : *this) omp_destroy_lock(&lock);
    }
};
#endif

struct Linker {
    const size_t capacity;
    Locks locks{capacity};
    const std::unique_ptr<VisitedTable> visited{new_visited_table<VisitedTable>(capacity)};
    std::vector<int> unlinked; // the last is the next

    void link(HNSW& graph, DistanceComputer& distance, int node) {
        const int level = graph.levels[node] - 1;
#if LOTUS_FAISS_VERSION >= 1'15'01
        std::vector<std::pair<int, int>> reverse_links;
        graph.compute_forward_links_deterministic(distance, level, node, *visited, reverse_links);
        for (const auto& [neighbor, link_level] : reverse_links) {
            std::vector<int> incoming{node};
            graph.merge_reverse_links_deterministic(distance, neighbor, link_level, incoming);
        }
        if (level > graph.max_level) graph.max_level = level, graph.entry_point = node;
#else
        graph.add_with_locks(distance, level, node, locks, *visited);
#endif
    }
};

IndexHNSW& get_graph(void* index) {
    return *as<IndexHNSW>(searched_layer(static_cast<Index*>(index)));
}

} // namespace

// Like FAISS, it links the last n nodes from the top level down, and each level in
// random order. Any other order can leave a cluster unreachable.
char* lotus_begin_linking(void* index, void** cached, int64_t n) {
    return catch_exceptions([&] {
        const IndexHNSW& graph = get_graph(index);
        auto linker = static_cast<Linker*>(*cached);
        if (!linker || idx_t(linker->capacity) < graph.ntotal) {
            *cached = new Linker{std::min<size_t>(graph.ntotal + graph.ntotal / 2, INT32_MAX)};
            delete linker;
        }
        std::vector<int>& order = static_cast<Linker*>(*cached)->unlinked;
        const int first = graph.ntotal - n;
        const auto& levels = graph.hnsw.levels;
        order.resize(n);
        std::iota(order.begin(), order.end(), first);
        std::shuffle(order.begin(), order.end(), std::minstd_rand(first));
        std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return levels[a] < levels[b]; });
    });
}

char* lotus_link(void* index, void* opaque_linker, int64_t n) {
    return catch_exceptions([&] {
        IndexHNSW& graph = get_graph(index);
        Linker& linker = *static_cast<Linker*>(opaque_linker);
        std::unique_ptr<DistanceComputer> distance(graph.storage->get_distance_computer());
        if (graph.metric_type == METRIC_INNER_PRODUCT && !prefers_larger(graph.hnsw)) {
            distance.reset(new NegativeDistanceComputer(distance.release()));
        }
        std::vector<float> vector(graph.d);
        for (idx_t i = 0; i < n; i++, linker.unlinked.pop_back()) {
            graph.storage->reconstruct(linker.unlinked.back(), vector.data());
            distance->set_query(vector.data());
            linker.link(graph.hnsw, *distance, linker.unlinked.back());
        }
    });
}

void lotus_free_linker(void* linker) {
    delete static_cast<Linker*>(linker);
}
