//go:build cgo && !nofaiss

// One query on one thread. The layers of an index are traversed here because FAISS
// drops or rejects per-call parameters on their way through several of them.
#include <faiss/IndexIVFRaBitQ.h>
#include <faiss/IndexRaBitQ.h>
#include <faiss/impl/DistanceComputer.h>
#include <faiss/impl/IDSelector.h>

#include <algorithm>
#include <span>
#include <utility>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

struct Query {
    const float* vector;
    lotus_params params;
    IDSelector* allow; // null allows all
};

// Hits is a buffer for k results.
struct Hits {
    idx_t k;
    float* distances;
    idx_t* labels;

    // Padding sorts last.
    idx_t found() const { return std::find(labels, labels + k, -1) - labels; }
};

struct OwnedHits {
    std::vector<float> distances;
    std::vector<idx_t> labels;
    Hits hits;

    explicit OwnedHits(idx_t k) : distances(k), labels(k), hits{k, distances.data(), labels.data()} {}
};

idx_t search(const Index* index, Query query, Hits out);

idx_t call_search(const Index* index, Query query, Hits out, SearchParameters* params) {
    if (params) params->sel = query.allow;
    index->search(1, query.vector, out.k, out.distances, out.labels, params);
    return out.found();
}

// search_then_filter serves indexes that take no selector, by requesting more results until enough pass.
idx_t search_then_filter(const Index* index, Query query, Hits out) {
    if (query.params.selector_is_hint) return search(index, {query.vector, query.params, nullptr}, out);
    for (idx_t candidate_count = out.k;; candidate_count = std::min(8 * candidate_count, index->ntotal)) {
        OwnedHits all(candidate_count);
        const idx_t n = search(index, {query.vector, query.params, nullptr}, all.hits);
        idx_t found = 0;
        for (idx_t i = 0; i < n && found < out.k; i++) {
            if (!query.allow->is_member(all.labels[i])) continue;
            out.distances[found] = all.distances[i];
            out.labels[found++] = all.labels[i];
        }
        if (found == out.k || n < candidate_count || candidate_count == index->ntotal) return found;
    }
}

idx_t search_graph(const IndexHNSW* index, Query query, Hits out) {
    const idx_t requested_ef = query.params.ef_search ? query.params.ef_search : index->hnsw.efSearch;
    const idx_t ef = std::clamp(requested_ef, out.k, index->ntotal);
    // The traversal spends about ef² steps on its queue alone; past that point a scan is cheaper.
    if (query.params.exhaustive || ef * ef > index->ntotal * index->d) {
        return search(index->storage, query, out);
    }
    // A traversal may reach only a copy that the hint would skip, and is no faster for it.
    if (query.params.selector_is_hint) query.allow = nullptr;
    SearchParametersHNSW params;
    params.efSearch = int(ef);
    return call_search(index, query, out, &params);
}

// take_best sorts hits by sign × score, and puts the first in out.
idx_t take_best(std::vector<std::pair<float, idx_t>>& hits, float sign, Hits out) {
    std::stable_sort(hits.begin(), hits.end(), [&](auto a, auto b) { return sign * a.first < sign * b.first; });
    hits.resize(std::min<idx_t>(hits.size(), out.k));
    for (size_t i = 0; i < hits.size(); i++) std::tie(out.distances[i], out.labels[i]) = hits[i];
    return hits.size();
}

float get_sign(const Index* index) {
    return index->metric_type == METRIC_INNER_PRODUCT ? -1 : 1;
}

// In FAISS 1.11 a fast-scan IVF of residuals makes its look-up tables for its own nprobe, and
// reads past them for any other. So it gets that many lists at a time, padded with −1.
idx_t search_in_own_nprobes(const IndexIVF* index, const float* query, OwnedHits& lists, SearchParametersIVF params, Hits out) {
    const size_t count = std::exchange(params.nprobe, index->nprobe);
    require(params.nprobe > 0, "the index's nprobe is 0");
    lists.labels.resize(count), lists.labels.resize(count + params.nprobe, -1);
    lists.distances.resize(count), lists.distances.resize(count + params.nprobe, lists.distances.back());
    std::vector<std::pair<float, idx_t>> hits;
    for (size_t first = 0; first < count; first += params.nprobe) {
        index->search_preassigned(1, query, out.k, &lists.labels[first], &lists.distances[first], out.distances, out.labels, false, &params);
        for (idx_t i = 0, found = out.found(); i < found; i++) hits.emplace_back(out.distances[i], out.labels[i]);
    }
    return take_best(hits, get_sign(index), out);
}

idx_t search_lists(const IndexIVF* index, Query query, Hits out) {
    const bool takes_selector = as<IndexIVFFlat>(index) || as<IndexIVFPQ>(index) ||
            as<IndexIVFScalarQuantizer>(index) || as<IndexIVFFastScan>(index) || is_exactly<IndexIVFRaBitQ>(index);
    // A selector would test all the copies that share an entry by the first one's id.
    if (query.allow && (!takes_selector || as<IndexIVFFlatDedup>(index))) return search_then_filter(index, query, out);

    const size_t first_nprobe = query.params.nprobe ? query.params.nprobe : std::max<size_t>(index->nprobe, 1);
    const double nprobe = double(first_nprobe) * std::max<idx_t>(query.params.effort, 1);
    const bool all = query.params.exhaustive || nprobe >= index->nlist;
    OwnedHits lists(all ? index->nlist : idx_t(nprobe));
    SearchParametersIVF params;
    params.nprobe = search(index->quantizer, {query.vector, {.exhaustive = all}, nullptr}, lists.hits);
    params.max_codes = all || query.params.effort > 1 ? 0 : index->max_codes;
    params.sel = query.allow;
    if (index->by_residual && as<IndexIVFPQFastScan>(index) && params.nprobe != index->nprobe) {
        return search_in_own_nprobes(index, query.vector, lists, params, out);
    }
    index->search_preassigned(1, query.vector, out.k, lists.labels.data(), lists.distances.data(),
            out.distances, out.labels, false, &params);
    return out.found();
}

idx_t search_mapped(const IndexIDMap* index, Query query, Hits out) {
    IDSelectorTranslated translated(index->id_map, query.allow);
    if (query.allow) query.allow = &translated;
    const idx_t found = search(index->index, query, out);
    for (idx_t i = 0; i < found; i++) out.labels[i] = index->id_map.at(out.labels[i]);
    return found;
}

idx_t search_transformed(const IndexPreTransform* index, Query query, Hits out) {
    const Transformed transformed(index, 1, query.vector);
    query.vector = transformed.vectors;
    return search(index->index, query, out);
}

idx_t search_refined(const IndexRefine* index, Query query, Hits out) {
    if (query.params.exhaustive) return search(index->refine_index, query, out);
    OwnedHits candidates(idx_t(std::min<double>(index->ntotal, out.k * std::max<double>(1, index->k_factor))));
    const idx_t n = search(index->base_index, query, candidates.hits);

    std::unique_ptr<DistanceComputer> exact(index->refine_index->get_distance_computer());
    exact->set_query(query.vector);
    std::vector<std::pair<float, idx_t>> hits;
    for (idx_t i = 0; i < n; i++) hits.emplace_back((*exact)(candidates.labels[i]), candidates.labels[i]);
    return take_best(hits, get_sign(index), out);
}

// search returns the number of results at the front of out.
idx_t search(const Index* index, Query query, Hits out) {
    out.k = std::min(out.k, index->ntotal);
    if (out.k == 0) return 0;
    if (auto hnsw = as<IndexHNSW>(index)) return search_graph(hnsw, query, out);
    if (has_rows(index) || as<IndexScalarQuantizer>(index) || is_exactly<IndexRaBitQ>(index)) {
        SearchParameters params;
        return call_search(index, query, out, &params);
    }
    if (auto map = as<IndexIDMap>(index)) return search_mapped(map, query, out);
    if (auto ivf = as<IndexIVF>(index)) return search_lists(ivf, query, out);
    if (auto transform = as<IndexPreTransform>(index)) return search_transformed(transform, query, out);
    if (auto refine = as<IndexRefine>(index)) return search_refined(refine, query, out);
    return query.allow ? search_then_filter(index, query, out) : call_search(index, query, out, nullptr);
}

// A LabelSet is a bitmap, which is faster to fill and to query than a hash set, unless
// the labels are so sparse that it would be much the larger.
struct LabelSet : IDSelector {
    std::vector<uint64_t> bits;
    std::unique_ptr<IDSelectorBatch> sparse;
    const bool complement;

    LabelSet(std::span<const idx_t> labels, bool complement) : complement(complement) {
        constexpr size_t max_bits_per_label = 1024;
        const size_t highest = labels.empty() ? 0 : std::max<idx_t>(*std::max_element(labels.begin(), labels.end()), 0);
        if (highest / max_bits_per_label > labels.size()) {
            sparse = std::make_unique<IDSelectorBatch>(labels.size(), labels.data());
            return;
        }
        bits.resize(highest / 64 + 1);
        for (idx_t label : labels) {
            if (label >= 0) bits[label / 64] |= uint64_t(1) << label % 64;
        }
    }

    bool is_member(idx_t signed_label) const override {
        const size_t label = signed_label;
        if (label / 64 < bits.size()) return (bits[label / 64] >> label % 64 & 1) != complement;
        return (sparse && sparse->is_member(label)) != complement;
    }
};

} // namespace

char* lotus_new_selector(const int64_t* labels, size_t n, bool complement, void** selector) {
    return catch_exceptions([&] { *selector = static_cast<IDSelector*>(new LabelSet({labels, n}, complement)); });
}

void lotus_free_selector(void* selector) {
    delete static_cast<IDSelector*>(selector);
}

lotus_result lotus_search(const void* index, const float* query, lotus_params params, int64_t k, float* distances, int64_t* labels) {
    idx_t found = 0;
    char* error = catch_exceptions([&] {
        OneThread single;
        auto allow = static_cast<IDSelector*>(const_cast<void*>(params.selector));
        found = search(static_cast<const Index*>(index), {query, params, allow}, {k, distances, labels});
    });
    return {found, error};
}
