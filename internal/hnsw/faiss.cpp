//go:build cgo && !nofaiss

// An IndexHNSWFlat whose arrays are views of Go's.
#include "faiss.h"

#include <memory>

#include "faiss_versions.hpp"

using namespace faiss;

void* hnsw_new_index(
        int dim, int m, bool inner_product, float* vectors, size_t capacity, int32_t* links, size_t link_count, size_t** offsets) try {
    auto index = std::make_unique<IndexHNSWFlat>(dim, m, inner_product ? METRIC_INNER_PRODUCT : METRIC_L2);
    // In every version, a new HNSW treats smaller as nearer, as our distances do.
    HNSW& hnsw = index->hnsw = HNSW(m);
    hnsw.neighbors = MaybeOwnedVector<int32_t>::create_view(links, link_count, nullptr);
    hnsw.offsets.resize(capacity + 1);
    *offsets = hnsw.offsets.data();
    auto storage = static_cast<IndexFlat*>(index->storage);
    storage->codes = MaybeOwnedVector<uint8_t>::create_view(vectors, capacity * storage->code_size, nullptr);
    return index.release();
} catch (const std::bad_alloc&) {
    return nullptr;
}

void hnsw_free_index(void* index) {
    delete static_cast<IndexHNSWFlat*>(index);
}

// FAISS applies efSearch to level 0 only. Shifting its level offsets makes bottom_level that level.
void hnsw_set_topology(void* opaque, int64_t row_count, int32_t entry_point, int max_level, int bottom_level) {
    auto index = static_cast<IndexHNSWFlat*>(opaque);
    index->ntotal = index->storage->ntotal = row_count;
    index->hnsw.entry_point = entry_point;
    index->hnsw.max_level = max_level - bottom_level;
    auto& offsets = index->hnsw.cum_nneighbor_per_level;
    const int m = offsets[2] - offsets[1];
    for (int i = 0; i < int(offsets.size()); i++) offsets[i] = i + bottom_level == 0 ? 0 : (i + bottom_level + 1) * m;
}

void* hnsw_new_visited_table(int capacity) try {
    return lotus::new_visited_table<VisitedTable>(capacity);
} catch (const std::bad_alloc&) {
    return nullptr;
}

void hnsw_free_visited_table(void* visited) {
    delete static_cast<VisitedTable*>(visited);
}
