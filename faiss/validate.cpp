//go:build cgo && !nofaiss

// Checks of what FAISS takes on trust, and would hang or crash on later.
#include <faiss/IndexIVFPQR.h>
#include <faiss/invlists/OnDiskInvertedLists.h>
#include <faiss/utils/distances.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

// Below this, no squared distance or inner product overflows a float.
constexpr float max_squared_norm = 1e37f;
constexpr idx_t any_id = INT64_MAX;

void check_rows(const void* rows, idx_t n, int dim, auto id_of) {
    const idx_t invalid_row = lotus_find_invalid_row(static_cast<const float*>(rows), n, dim);
    if (invalid_row < 0) return;
    throw std::runtime_error("stored vector " + std::to_string(id_of(invalid_row)) +
            " holds NaN or Inf, or has a squared norm above 1e37");
}

void check_id(idx_t id, idx_t max_id) {
    if (id < 0 || id > max_id) throw std::runtime_error("stored id " + std::to_string(id) + " is out of range");
}

void check_graph(const HNSW& graph, idx_t n) {
    const auto& level_start = graph.cum_nneighbor_per_level;
    require(!graph.assign_probas.empty() && level_start.size() > graph.assign_probas.size() &&
                    level_start[0] == 0 && level_start[1] >= 4 &&
                    std::is_sorted(level_start.begin(), level_start.end()) && graph.efConstruction > 0,
            "the HNSW settings are unusable: M is below 2, or they are corrupt");
    const char* corrupt = "the HNSW graph is corrupt";
    require(idx_t(graph.levels.size()) == n && idx_t(graph.offsets.size()) == n + 1 &&
                    graph.offsets[0] == 0 && graph.offsets[n] == graph.neighbors.size(),
            corrupt);
    for (idx_t i = 0; i < n; i++) {
        const int levels = graph.levels[i];
        require(levels > 0 && size_t(levels) < level_start.size() &&
                        graph.offsets[i + 1] == graph.offsets[i] + level_start[levels],
                corrupt);
    }
    const auto is_on_level = [&](idx_t node, int level) {
        return node >= 0 && node < n && (level == 0 || graph.levels[node] > level);
    };
    require(n == 0 ? graph.entry_point == -1 : graph.max_level >= 0 && is_on_level(graph.entry_point, graph.max_level),
            corrupt);
    for (idx_t i = 0; i < n; i++) {
        const auto* links = graph.neighbors.data() + graph.offsets[i];
        for (int level = 0; level < graph.levels[i]; level++) {
            for (int j = level_start[level]; j < level_start[level + 1]; j++) {
                require(links[j] == -1 || is_on_level(links[j], level), corrupt);
            }
        }
    }
}

// A codebook that holds NaN hangs the graph traversal just as a stored NaN does.
void check_decoded(const Index* storage) {
    std::vector<float> row(storage->d);
    for (idx_t i = 0; i < storage->ntotal; i++) {
        storage->reconstruct(i, row.data());
        check_rows(row.data(), 1, storage->d, [&](idx_t) { return i; });
    }
}

void check(const Index* index, idx_t max_id);

// Reading a mapping past the end of its file kills the process.
void check_mapping(const OnDiskInvertedLists* disk) {
    require(disk->ptr || disk->totsize == 0, "its on-disk lists were not loaded");
    const char* truncated = "the file of its inverted lists is truncated";
    if (!disk->filename.empty() && disk->totsize > 0) {
        require(std::filesystem::file_size(disk->filename) >= disk->totsize, truncated);
    }
    for (const auto& list : disk->lists) {
        const size_t bytes = list.capacity * (disk->code_size + sizeof(idx_t));
        require(list.size == 0 || list.offset + bytes <= disk->totsize, truncated);
    }
}

// check_copies returns how many vectors share the entry of another.
size_t check_copies(const IndexIVF* ivf, idx_t max_id) {
    auto dedup = as<IndexIVFFlatDedup>(ivf);
    if (!dedup) return 0;
    for (const auto& [first, copy] : dedup->instances) check_id(copy, max_id);
    require(ivf->invlists->compute_ntotal() + dedup->instances.size() == size_t(ivf->ntotal),
            "the deduplicating IVF miscounts its vectors, as it does after FAISS's own remove_ids or reset; rebuild it");
    return dedup->instances.size();
}

void check_lists(const IndexIVF* ivf, idx_t max_id) {
    const InvertedLists* lists = ivf->invlists;
    const bool flat = as<IndexIVFFlat>(ivf);
    const char* mismatch = "the inverted lists do not match the index";
    check(ivf->quantizer, any_id);
    if (as<IndexIVFPQR>(ivf)) max_id = ivf->ntotal - 1; // it finds its second codes by label
    require(lists, "its inverted lists were not stored with it");
    require(lists->nlist == ivf->nlist && ivf->quantizer->d == ivf->d, mismatch);
    require(!ivf->is_trained || size_t(ivf->quantizer->ntotal) == ivf->nlist, mismatch);
    require(!flat || lists->code_size == ivf->d * sizeof(float), mismatch);
    require(lists->compute_ntotal() + check_copies(ivf, max_id) == size_t(ivf->ntotal), mismatch);
    if (auto disk = dynamic_cast<const OnDiskInvertedLists*>(lists)) check_mapping(disk);

    std::vector<float> row(ivf->d);
    for (size_t list = 0; list < ivf->nlist; list++) {
        InvertedLists::ScopedIds ids(lists, list);
        for (size_t i = 0, n = lists->list_size(list); i < n; i++) {
            check_id(ids[i], max_id);
            if (!flat) continue;
            decode(ivf, list, i, row.data());
            check_rows(row.data(), 1, ivf->d, [&](idx_t) { return ids[i]; });
        }
    }
}

void check_layer(const Index* outer, const Index* inner, int dim, idx_t max_id) {
    check(inner, max_id);
    require(inner->d == dim && inner->ntotal == outer->ntotal && inner->metric_type == outer->metric_type,
            "the layers of the index disagree on its dimension, size or metric");
}

void check(const Index* index, idx_t max_id) {
    require(index, "it holds a null index");
    // Before any virtual call: the allocator usually overwrites d in a deleted index.
    require(index->d > 0 && index->d <= LOTUS_MAX_DIM && index->ntotal >= 0,
            "its dimension is not between 1 and 65536, or it is corrupt or deleted");
    require(index->metric_type == METRIC_L2 || index->metric_type == METRIC_INNER_PRODUCT,
            "its metric is neither L2 nor inner product");
    const idx_t n = index->ntotal;
    require(index->is_trained || n == 0 || as<IndexIDMap>(index), "it holds vectors but is not trained");
    if (auto hnsw = as<IndexHNSW>(index)) {
        check_layer(index, hnsw->storage, index->d, n - 1);
        check_graph(hnsw->hnsw, n);
        if (!as<IndexFlat>(hnsw->storage)) check_decoded(hnsw->storage);
    } else if (auto map = as<IndexIDMap>(index)) {
        check_layer(index, map->index, index->d, n - 1);
        require(idx_t(map->id_map.size()) == n, "the id map does not match the index");
        for (idx_t id : map->id_map) check_id(id, max_id);
    } else if (auto transform = as<IndexPreTransform>(index)) {
        int dim = index->d;
        for (const VectorTransform* step : transform->chain) {
            require(step->d_in == dim, "the transforms do not fit together");
            dim = step->d_out;
        }
        check_layer(index, transform->index, dim, max_id);
    } else if (auto refine = as<IndexRefine>(index)) {
        check_layer(index, refine->base_index, index->d, n - 1);
        check_layer(index, refine->refine_index, index->d, n - 1);
    } else if (auto ivf = as<IndexIVF>(index)) {
        check_lists(ivf, max_id);
    } else if (auto flat = as<IndexFlatCodes>(index)) {
        const size_t bytes = flat->codes.size(), code_size = flat->code_size;
        const char* mismatch = "the codes do not match the index";
        require(code_size > 0 && bytes / code_size >= size_t(n), mismatch);
        if (as<IndexFlat>(index) && !has_rows(index)) return check_decoded(index); // its codes may be padded
        require(bytes == n * code_size, mismatch);
        if (has_rows(index)) check_rows(flat->codes.data(), n, index->d, [](idx_t i) { return i; });
    }
}

} // namespace

int64_t lotus_find_invalid_row(const float* rows, int64_t n, int64_t dim) {
    for (int64_t i = 0; i < n; i++) {
        if (!(fvec_norm_L2sqr(rows + i * dim, dim) <= max_squared_norm)) return i; // NaN too
    }
    return -1;
}

char* lotus_validate(const void* index) {
    return catch_exceptions([&] { check(static_cast<const Index*>(index), any_id); });
}
