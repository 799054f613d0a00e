//go:build cgo && !nofaiss

// The labels that an index holds, and their locations.
#include <faiss/impl/IDSelector.h>

#include <algorithm>
#include <utility>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

// A LabelMap takes a label of the lowest layer through the id maps above it.
struct LabelMap {
    std::vector<const IndexIDMap*> maps; // the lowest first

    explicit LabelMap(const Index* index) {
        for (; index; index = inner_layer(index)) {
            if (auto map = as<IndexIDMap>(index)) maps.insert(maps.begin(), map);
        }
    }

    idx_t operator()(idx_t label) const {
        for (auto map : maps) label = map->id_map.at(label);
        return label;
    }
};

// visit_entries visits the lowest layer's entries that follow the first listed[l] of each
// list l, and advances listed. An index without lists counts as one. Iterating over
// the lists needs no direct map, which would change the index.
void visit_entries(const Index* index, int64_t* listed, auto visit) {
    auto ivf = as<IndexIVF>(lowest_layer(index));
    if (!ivf) {
        for (; *listed < index->ntotal; ++*listed) visit(lotus_entry{*listed, *listed});
        return;
    }
    auto dedup = as<IndexIVFFlatDedup>(ivf);
    for (size_t list = 0; list < ivf->nlist; list++) {
        const idx_t size = ivf->invlists->list_size(list);
        if (listed[list] == size) continue;
        InvertedLists::ScopedIds scoped(ivf->invlists, list);
        const idx_t* const labels = scoped.get();
        for (idx_t offset = std::exchange(listed[list], size); offset < size; offset++) {
            const idx_t location = lo_build(list, offset);
            visit(lotus_entry{labels[offset], location});
            if (!dedup) continue;
            auto [copy, end] = dedup->instances.equal_range(labels[offset]);
            for (; copy != end; ++copy) visit(lotus_entry{copy->second, location});
        }
    }
}

void list_entries(const Index* index, int64_t* listed, idx_t n, lotus_entry* entries) {
    const char* changed = "the index was changed directly, not through its wrapper";
    idx_t found = 0;
    visit_entries(index, listed, [&](lotus_entry entry) {
        require(found < n, changed);
        entries[found++] = entry;
    });
    require(found == n, changed);
}

void map_labels(const Index* index, idx_t n, lotus_entry* entries) {
    const LabelMap map(index);
    for (idx_t i = 0; i < n; i++) entries[i].label = map(entries[i].label);
}

} // namespace

// Below an IDMap, and where FAISS chose them, the lowest layer's labels count the adds.
// Other labels are likely to have been added in ascending order only if each list has them so.
char* lotus_list_all(const void* opaque, lotus_entry* entries, bool* ordered) {
    return catch_exceptions([&] {
        auto index = static_cast<const Index*>(opaque);
        const idx_t n = index->ntotal;
        std::vector<int64_t> listed(lotus_describe(index).lists);
        list_entries(index, listed.data(), n, entries);
        const auto descends = [](lotus_entry a, lotus_entry b) {
            return a.label > b.label && lo_listno(a.location) == lo_listno(b.location);
        };
        const bool lists_ascend = std::adjacent_find(entries, entries + n, descends) == entries + n;
        std::sort(entries, entries + n, [](lotus_entry a, lotus_entry b) { return a.label < b.label; });
        *ordered = lists_ascend || entries[n - 1].label == n - 1;
        map_labels(index, n, entries);
    });
}

char* lotus_list_added(const void* opaque, int64_t* listed, int64_t n, lotus_entry* entries) {
    return catch_exceptions([&] {
        auto index = static_cast<const Index*>(opaque);
        list_entries(index, listed, n, entries);
        map_labels(index, n, entries);
    });
}

char* lotus_list_selected(const void* opaque, const void* opaque_selector, lotus_entry** entries, size_t* n) {
    return catch_exceptions([&] {
        auto index = static_cast<const Index*>(opaque);
        const auto& selector = *static_cast<const IDSelector*>(opaque_selector);
        const LabelMap map(index);
        std::vector<int64_t> listed(lotus_describe(index).lists);
        std::vector<lotus_entry> selected;
        idx_t min_label = 0, max_label = INT64_MAX; // a test of these is much faster than the selector's
        if (auto batch = dynamic_cast<const IDSelectorBatch*>(&selector); batch && !batch->set.empty()) {
            const auto [min, max] = std::minmax_element(batch->set.begin(), batch->set.end());
            min_label = std::max<idx_t>(*min, 0), max_label = std::max<idx_t>(*max, 0);
        }
        const bool is_mapped = !map.maps.empty();
        visit_entries(index, listed.data(), [=, &map, &selector, &selected](lotus_entry entry) {
            const idx_t label = is_mapped ? map(entry.label) : entry.label;
            // As unsigned numbers this is one comparison, which a CPU can predict.
            const bool is_in_range = uint64_t(label - min_label) <= uint64_t(max_label - min_label);
            if (is_in_range && selector.is_member(label)) selected.push_back({label, entry.location});
        });
        *entries = static_cast<lotus_entry*>(malloc((selected.size() + 1) * sizeof(lotus_entry)));
        if (!*entries) throw std::bad_alloc();
        *n = std::copy(selected.begin(), selected.end(), *entries) - *entries;
    });
}

void lotus_map_labels(const void* opaque, int64_t n, int64_t* labels) {
    auto index = static_cast<const Index*>(opaque);
    if (auto below = inner_layer(index)) lotus_map_labels(below, n, labels);
    if (auto map = as<IndexIDMap>(index)) {
        for (idx_t i = 0; i < n; i++) labels[i] = map->id_map[labels[i]];
    }
}
