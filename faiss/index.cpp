//go:build cgo && !nofaiss

// What kind of index it is.
#include <faiss/IndexIVFPQR.h>
#include <faiss/IndexIVFRaBitQ.h>
#include <faiss/IndexRaBitQ.h>
#include <faiss/utils/utils.h>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

bool transforms(const Index* index) {
    return index && (as<IndexPreTransform>(index) || transforms(inner_layer(index)));
}

bool normalizes(const Index* index) {
    for (; index; index = inner_layer(index)) {
        auto transform = as<IndexPreTransform>(index);
        if (!transform) continue;
        for (const VectorTransform* step : transform->chain) {
            if (dynamic_cast<const NormalizationTransform*>(step)) return true;
        }
    }
    return false;
}

int64_t get_code_size(const Index* lowest) {
    if (auto ivf = as<IndexIVF>(lowest)) return ivf->code_size;
    if (auto flat = as<IndexFlatCodes>(lowest)) return flat->code_size;
    if (auto fast_scan = as<IndexFastScan>(lowest)) return fast_scan->code_size;
    return 0;
}

} // namespace

char lotus_out_of_memory[] = "out of memory";

const char* lotus_version(void) {
    static const std::string version = get_version();
    return version.c_str();
}

void lotus_set_threads(int n) {
    omp_set_num_threads(n);
}

lotus_traits lotus_describe(const void* opaque) {
    auto index = static_cast<const Index*>(opaque);
    auto map = as<IndexIDMap>(below_transforms(index));
    const Index* lowest = lowest_layer(index);
    auto flat = has_rows(lowest) ? as<IndexFlat>(lowest) : nullptr;
    auto graph = as<IndexHNSW>(searched_layer(index));
    if (graph && !(flat && graph->storage == flat && is_exactly<IndexHNSWFlat>(graph))) graph = nullptr;
    auto lists = as<IndexIVF>(lowest);
    return {
            .dim = index->d,
            .metric = index->metric_type,
            .count = &index->ntotal,
            // An IDMap's own flag misses training done on the index inside it.
            .trained = map == index ? &map->index->is_trained : &index->is_trained,
            .rows = flat ? reinterpret_cast<float* const*>(&flat->codes.c_ptr) : nullptr,
            .row_dim = lowest->d,
            .graph = graph,
            .ef_search = graph ? &graph->hnsw.efSearch : nullptr,
            // An IVFPQR finds its second codes by label.
            .custom_ids = map || (as<IndexIVF>(below_transforms(index)) && !as<IndexIVFPQR>(lowest)),
            .mapped = map != nullptr,
            .renumbers = renumbers(index),
            .lossless = !transforms(index) && (as<IndexFlat>(lowest) || as<IndexIVFFlat>(lowest)),
            .transforms = transforms(index),
            .normalizes = normalizes(index),
            .code_size = get_code_size(lowest),
            .plain_codes = has_plain_codes(lowest),
            .fast_scan = as<IndexFastScan>(lowest) || as<IndexIVFFastScan>(lowest),
            .rabitq = is_exactly<IndexRaBitQ, IndexIVFRaBitQ>(lowest),
            .labelled = map || lists,
            .deduplicates = as<IndexIVFFlatDedup>(lists) != nullptr,
            .lists = lists ? int64_t(lists->nlist) : 1,
    };
}
