//go:build cgo && !nofaiss

// Whether an index has its contents in memory of its own. FAISS aborts when asked
// to change a mapped array, and writes on-disk lists as the name of their file.
#include <faiss/IndexIVFIndependentQuantizer.h>
#include <faiss/IndexNNDescent.h>
#include <faiss/IndexNSG.h>
#include <faiss/IndexRowwiseMinMax.h>
#include <faiss/invlists/BlockInvertedLists.h>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

// list_parts returns the indexes directly inside index. Some may be null.
std::vector<const Index*> list_parts(const Index* index) {
    if (auto refine = as<IndexRefine>(index)) return {refine->base_index, refine->refine_index};
    if (auto ivf = as<IndexIVF>(index)) return {ivf->quantizer};
    if (auto ivf = as<IndexIVFIndependentQuantizer>(index)) return {ivf->quantizer, ivf->index_ivf};
    if (auto graph = as<IndexNSG>(index)) return {graph->storage};
    if (auto graph = as<IndexNNDescent>(index)) return {graph->storage};
    if (auto scaled = as<IndexRowwiseMinMaxBase>(index)) return {scaled->index};
    return {inner_layer(index)};
}

// any_part reports whether test holds for index or for any index inside it.
bool any_part(const Index* index, bool (*test)(const Index*)) {
    if (!index) return false;
    for (const Index* part : list_parts(index)) {
        if (any_part(part, test)) return true;
    }
    return test(index);
}

bool has_external_lists(const Index* index) {
    auto ivf = as<IndexIVF>(index);
    if (!ivf) return false;
    return !dynamic_cast<const ArrayInvertedLists*>(ivf->invlists) &&
            !dynamic_cast<const BlockInvertedLists*>(ivf->invlists);
}

bool has_mapped_array(const Index* index) {
    if (auto flat = as<IndexFlatCodes>(index)) return !flat->codes.is_owned;
    if (auto graph = as<IndexHNSW>(index)) return !graph->hnsw.neighbors.is_owned;
    auto ivf = as<IndexIVF>(index);
    auto lists = ivf ? dynamic_cast<const ArrayInvertedLists*>(ivf->invlists) : nullptr;
    for (size_t list = 0; lists && list < lists->nlist; list++) {
        // A file is mapped whole or not at all, so the first list with entries tells.
        if (lists->ids[list].size() > 0) return !lists->ids[list].is_owned;
    }
    return false;
}

} // namespace

char* lotus_check_changeable(const void* opaque) {
    return catch_exceptions([&] {
        auto index = static_cast<const Index*>(opaque);
        require(!any_part(index, has_external_lists),
                "the index is read-only, because its inverted lists are on disk or mapped (IO_FLAG_MMAP)");
        require(!any_part(index, has_mapped_array),
                "the index is read-only, because it is mapped from its file (IO_FLAG_MMAP_IFC)");
    });
}

char* lotus_check_writable(const void* index) {
    return catch_exceptions([&] {
        require(!any_part(static_cast<const Index*>(index), has_external_lists),
                "its inverted lists are on disk or mapped (IO_FLAG_MMAP), so the file would hold no vectors");
    });
}
