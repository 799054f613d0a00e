//go:build cgo && !nofaiss

// Storing vectors, in steps between which searches can run, and undoing that.
#include <faiss/IndexNNDescent.h>
#include <faiss/IndexNSG.h>

#include <algorithm>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

template <class T>
size_t get_growth(const std::vector<T>& vector, size_t n) {
    return vector.size() + n > vector.capacity() ? std::max(n, vector.size() / 2) : 0;
}

template <class T>
size_t get_growth(const MaybeOwnedVector<T>& vector, size_t n) {
    return get_growth(vector.owned_data, n);
}

// reserve_extra lets vector grow by n items without allocating.
template <class T>
void reserve_extra(std::vector<T>& vector, size_t n) {
    vector.reserve(vector.size() + get_growth(vector, n));
}

template <class T>
void reserve_extra(MaybeOwnedVector<T>& vector, size_t n) {
    reserve_extra(vector.owned_data, n);
    vector.resize(vector.size()); // refreshes its cached data pointer
}

void visit_layers(Index* index, auto visit) {
    for (; index; index = inner_layer(index)) {
        visit(index);
        if (auto refine = as<IndexRefine>(index)) visit_layers(refine->base_index, visit);
    }
}

// visit_arrays visits the arrays that span an index, each with the items that n vectors add to it.
void visit_arrays(Index* index, size_t n, auto visit) {
    visit_layers(index, [&](Index* layer) {
        if (auto map = as<IndexIDMap>(layer)) visit(map->id_map, n);
        if (auto flat = as<IndexFlatCodes>(layer)) visit(flat->codes, n * flat->code_size);
        if (auto ivf = as<IndexIVF>(layer); ivf && ivf->direct_map.type == DirectMap::Array) visit(ivf->direct_map.array, n);
        if (auto graph = as<IndexHNSW>(layer)) {
            HNSW& links = graph->hnsw;
            visit(links.levels, n);
            visit(links.offsets, n);
            // The upper levels average M/(M-1) links a vector, which is at most 2.
            visit(links.neighbors, n * (links.nb_neighbors(0) + 3) + links.cum_nneighbor_per_level.back());
        }
    });
}

// FAISS grows these lists inside an OpenMP region, where a failed allocation ends the process.
void reserve_lists(IndexIVF* ivf, idx_t n, const float* vectors) {
    if (ivf->direct_map.type == DirectMap::Hashtable) {
        auto& table = ivf->direct_map.hashtable;
        if (table.size() + n > table.bucket_count()) table.reserve(2 * (table.size() + n));
    }
    auto lists = dynamic_cast<ArrayInvertedLists*>(ivf->invlists);
    if (!lists) return;
    std::vector<idx_t> assigned(n);
    ivf->quantizer->assign(n, vectors, assigned.data());
    std::sort(assigned.begin(), assigned.end());
    for (auto first = std::lower_bound(assigned.begin(), assigned.end(), 0); first != assigned.end();) {
        const auto end = std::upper_bound(first, assigned.end(), *first);
        reserve_extra(lists->ids[*first], end - first);
        reserve_extra(lists->codes[*first], (end - first) * lists->code_size);
        first = end;
    }
}

// store is Index::add, except that it can leave the new nodes of a graph without links.
void store(Index* index, idx_t n, const float* vectors, const idx_t* ids, bool defer_links) {
    if (auto layer = as<IndexPreTransform>(index)) {
        store(layer->index, n, Transformed(layer, n, vectors).vectors, ids, defer_links);
    } else if (auto map = as<IndexIDMap>(index)) {
        require(ids, "an IDMap needs an id for each vector");
        store(map->index, n, vectors, nullptr, defer_links);
        map->id_map.insert(map->id_map.end(), ids, ids + n);
        if (auto two_way = as<IndexIDMap2>(index)) {
            for (idx_t i = 0; i < n; i++) two_way->rev_map[ids[i]] = map->ntotal + i;
        }
    } else if (auto refine = as<IndexRefine>(index)) {
        store(refine->base_index, n, vectors, nullptr, defer_links);
        store(refine->refine_index, n, vectors, nullptr, false);
    } else if (auto graph = as<IndexHNSW>(index); graph && defer_links) {
        graph->storage->add(n, vectors);
        graph->hnsw.prepare_level_tab(n, false);
    } else {
        if (auto ivf = as<IndexIVF>(index)) reserve_lists(ivf, n, vectors);
        return ids ? index->add_with_ids(n, vectors, ids) : index->add(n, vectors);
    }
    index->ntotal += n;
}

// A Checkpoint is what undoing an add needs to know of the index before it.
struct Checkpoint {
    idx_t count;
    std::vector<size_t> list_sizes;
    int entry_point, max_level;
};

// Links that the add has displaced stay lost, as they would after any add.
void truncate_graph(HNSW& graph, const Checkpoint& before) {
    graph.levels.resize(before.count);
    graph.offsets.resize(before.count + 1);
    graph.neighbors.resize(graph.offsets[before.count]);
    graph.entry_point = before.entry_point;
    graph.max_level = before.max_level;
    for (idx_t node = 0; node < before.count; node++) {
        for (int level = 0; level < graph.levels[node]; level++) {
            size_t begin, end;
            graph.neighbor_range(node, level, &begin, &end);
            auto links = graph.neighbors.data();
            std::fill(std::remove_if(links + begin, links + end, [&](idx_t link) { return link >= before.count; }), links + end, -1);
        }
    }
}

void truncate_lists(IndexIVF* ivf, const Checkpoint& before) {
    require(!as<IndexIVFFlatDedup>(ivf) && before.list_sizes.size() == ivf->nlist, "this kind of IVF cannot undo an add");
    for (size_t list = 0; list < ivf->nlist; list++) {
        if (ivf->invlists->list_size(list) > before.list_sizes[list]) shrink_list(ivf->invlists, list, before.list_sizes[list]);
    }
    if (ivf->direct_map.type == DirectMap::Array) ivf->direct_map.array.resize(before.count);
    std::erase_if(ivf->direct_map.hashtable, [&](const auto& entry) {
        return entry.second < 0 || lo_offset(entry.second) >= before.list_sizes[lo_listno(entry.second)];
    });
}

void truncate_layer(Index* layer, const Checkpoint& before) {
    if (auto map = as<IndexIDMap>(layer)) {
        map->id_map.resize(before.count);
        if (auto two_way = as<IndexIDMap2>(layer)) {
            std::erase_if(two_way->rev_map, [&](const auto& entry) { return entry.second >= before.count; });
        }
    } else if (auto graph = as<IndexHNSW>(layer)) {
        truncate_graph(graph->hnsw, before);
    } else if (auto ivf = as<IndexIVF>(layer)) {
        truncate_lists(ivf, before);
    } else if (auto flat = as<IndexFlatCodes>(layer); flat && (has_rows(flat) || !as<IndexFlat>(flat))) {
        flat->codes.resize(before.count * flat->code_size);
    } else if (auto fast_scan = as<IndexFastScan>(layer)) {
        shrink_codes(fast_scan, before.count);
    } else {
        require(inner_layer(layer) || layer->ntotal == before.count, "this kind of index cannot undo an add");
    }
    layer->ntotal = before.count;
}

} // namespace

// Many small adds can leave a graph disconnected, so the links of one add come last.
lotus_add_method lotus_choose_add_method(const void* index) {
    const Index* layer = searched_layer(static_cast<const Index*>(index));
    if (layer->ntotal > 0 && is_exactly<IndexHNSWFlat, IndexHNSWSQ, IndexHNSWPQ>(layer)) return lotus_in_steps_then_link;
    return as<IndexHNSW>(layer) || as<IndexNSG>(layer) || as<IndexNNDescent>(layer) ? lotus_at_once : lotus_in_steps;
}

char* lotus_check_add(const void* opaque, bool with_ids) {
    return catch_exceptions([&] {
        const Index* index = below_transforms(static_cast<const Index*>(opaque));
        require(with_ids || !as<IndexIDMap>(index), "an IDMap needs an id for each vector; use AddWithIDs");
        auto ivf = as<IndexIVF>(index);
        require(!(with_ids && ivf && ivf->direct_map.type == DirectMap::Array),
                "an IVF whose direct map is an array takes no ids; use Add, or make the direct map a hash table");
    });
}

// An array that grows exists twice for a moment, and a list may have half as much capacity again.
int64_t lotus_estimate_add(void* opaque, int64_t n) {
    constexpr size_t bytes_per_hash_entry = 64;
    auto index = static_cast<Index*>(opaque);
    size_t bytes = 0;
    visit_arrays(index, n, [&](const auto& array, size_t extra) {
        bytes += ((get_growth(array, extra) ? array.size() : 0) + extra) * sizeof(array[0]);
    });
    visit_layers(index, [&](Index* layer) {
        auto ivf = as<IndexIVF>(layer);
        if (ivf) bytes += n * (ivf->code_size + sizeof(idx_t)) * 3 / 2;
        if (auto fast_scan = as<IndexFastScan>(layer)) bytes += 2 * n * fast_scan->code_size;
        if (as<IndexIDMap2>(layer) || as<IndexIVFFlatDedup>(layer) || (ivf && ivf->direct_map.type == DirectMap::Hashtable)) {
            bytes += n * bytes_per_hash_entry;
        }
    });
    return bytes;
}

char* lotus_begin_add(void* opaque, void** checkpoint, int64_t n) {
    return catch_exceptions([&] {
        auto index = static_cast<Index*>(opaque);
        auto before = new Checkpoint{index->ntotal};
        *checkpoint = before;
        if (auto graph = as<IndexHNSW>(searched_layer(index))) {
            before->entry_point = graph->hnsw.entry_point;
            before->max_level = graph->hnsw.max_level;
        } else if (auto ivf = as<IndexIVF>(searched_layer(index))) {
            for (size_t list = 0; list < ivf->nlist; list++) before->list_sizes.push_back(ivf->invlists->list_size(list));
        }
        visit_arrays(index, n, [](auto& array, size_t extra) { reserve_extra(array, extra); });
    });
}

char* lotus_store(void* index, int64_t n, const float* vectors, const int64_t* ids, bool defer_links) {
    return catch_exceptions([&] { store(static_cast<Index*>(index), n, vectors, ids, defer_links); });
}

char* lotus_undo_add(void* index, const void* checkpoint) {
    return catch_exceptions([&] {
        visit_layers(static_cast<Index*>(index), [&](Index* layer) { truncate_layer(layer, *static_cast<const Checkpoint*>(checkpoint)); });
    });
}

void lotus_free_checkpoint(void* checkpoint) {
    delete static_cast<Checkpoint*>(checkpoint);
}
