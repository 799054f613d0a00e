//go:build cgo && !nofaiss

// Removing vectors, without FAISS's mistakes.
#include <faiss/IndexIVFPQR.h>
#include <faiss/impl/CodePacker.h>
#include <faiss/impl/IDSelector.h>
#include <faiss/invlists/BlockInvertedLists.h>

#include <algorithm>
#include <span>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

using Entries = std::span<const lotus_entry>;

// A fast-scan add combines new codes with the unused slots of the last block by OR, and
// FAISS's removal leaves old codes in those.
void clear_unused_slots(const CodePacker& packer, uint8_t* blocks, size_t size) {
    const std::vector<uint8_t> zero(packer.code_size);
    for (size_t slot = size; slot % packer.nvec != 0; slot++) packer.pack_1(zero.data(), slot, blocks);
}

void move_entry(InvertedLists* lists, size_t list, size_t from, size_t to) {
    if (auto blocks = dynamic_cast<BlockInvertedLists*>(lists)) {
        std::vector<uint8_t> code(blocks->packer->code_size);
        blocks->packer->unpack_1(blocks->codes[list].data(), from, code.data());
        blocks->packer->pack_1(code.data(), to, blocks->codes[list].data());
        blocks->ids[list][to] = blocks->ids[list][from];
    } else {
        lists->update_entry(list, to, lists->get_single_id(list, from), InvertedLists::ScopedCodes(lists, list, from).get());
    }
}

// As in FAISS, the last entry of a list fills the gap, but no other list is read.
void remove_from_lists(InvertedLists* lists, Entries entries, int64_t* listed) {
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
        const size_t list = lo_listno(entry->location), offset = lo_offset(entry->location), last = lists->list_size(list) - 1;
        if (offset < last) move_entry(lists, list, last, offset);
        shrink_list(lists, list, last);
        listed[list] = std::min<int64_t>(listed[list], offset);
    }
}

void remove_by_faiss(Index* index, Entries entries) {
    std::vector<idx_t> labels;
    for (const lotus_entry& entry : entries) labels.push_back(entry.label);
    auto ivf = as<IndexIVF>(lowest_layer(index));
    if (ivf && ivf->direct_map.type == DirectMap::Hashtable) {
        index->remove_ids(IDSelectorArray(labels.size(), labels.data())); // the only selector that it takes
    } else {
        index->remove_ids(IDSelectorBatch(labels.size(), labels.data()));
    }
    if (auto fast_scan = as<IndexFastScan>(lowest_layer(index))) shrink_codes(fast_scan, fast_scan->ntotal);
    for (const lotus_entry& entry : entries) {
        if (ivf) shrink_list(ivf->invlists, lo_listno(entry.location), ivf->invlists->list_size(lo_listno(entry.location)));
    }
}

} // namespace

void lotus::shrink_list(InvertedLists* lists, size_t list, size_t size) {
    lists->resize(list, size);
    if (auto blocks = dynamic_cast<BlockInvertedLists*>(lists)) clear_unused_slots(*blocks->packer, blocks->codes[list].data(), size);
}

void lotus::shrink_codes(IndexFastScan* index, idx_t size) {
    const std::unique_ptr<CodePacker> packer(index->get_CodePacker());
    index->ntotal2 = (size + index->bbs - 1) / index->bbs * index->bbs;
    index->codes.resize(index->ntotal2 / index->bbs * packer->block_size);
    clear_unused_slots(*packer, index->codes.data(), size);
}

char* lotus_check_removable(const void* opaque) {
    return catch_exceptions([&] {
        const Index* index = below_transforms(static_cast<const Index*>(opaque));
        if (auto ivf = as<IndexIVF>(index); ivf && !as<IndexIVFPQR>(ivf)) {
            return require(ivf->direct_map.type != DirectMap::Array,
                    "an IVF whose direct map is an array cannot remove vectors; make the direct map a hash table");
        }
        // IDMap assumes that the index inside it renumbers. Around an IVF it
        // removes without an error, and then returns the wrong ids.
        auto map = as<IndexIDMap>(index);
        require(renumbers(map ? map->index : index), "this kind of index cannot remove vectors");
    });
}

// It takes the entries in storage order, and lowers listed to the first that has moved in each list.
char* lotus_remove(void* opaque, int64_t n, const lotus_entry* first, int64_t* listed) {
    return catch_exceptions([&] {
        OneThread single;
        auto index = static_cast<Index*>(opaque);
        const Entries entries(first, n);
        const idx_t remaining = index->ntotal - n;
        auto ivf = as<IndexIVF>(lowest_layer(index));
        if (ivf && has_plain_codes(ivf) && !as<IndexIVFFlatDedup>(ivf) && ivf->direct_map.no()) {
            remove_from_lists(ivf->invlists, entries, listed);
        } else {
            std::fill_n(listed, ivf ? ivf->nlist : 0, 0);
            if (!ivf) *listed = std::min(*listed, first->location);
            remove_by_faiss(index, entries);
        }
        // FAISS miscounts after a removal from a fast-scan or a deduplicating IVF.
        for (; index; index = inner_layer(index)) index->ntotal = remaining;
    });
}

char* lotus_reset(void* opaque) {
    return catch_exceptions([&] {
        auto index = static_cast<Index*>(opaque);
        index->reset();
        // FAISS's reset leaves these behind.
        if (auto dedup = as<IndexIVFFlatDedup>(lowest_layer(index))) dedup->instances.clear();
        if (auto map = as<IndexIDMap2>(below_transforms(index))) map->rev_map.clear();
    });
}
