//go:build cgo && !nofaiss

// FAISS's own graph search, with our distances and our list of results.
#include <faiss/impl/DistanceComputer.h>
#include <faiss/impl/ResultHandler.h>
#include <faiss/utils/distances.h>

#include <algorithm>
#include <cfloat>
#include <cstddef>
#include <span>
#include <utility>

#include "faiss.h"
#include "faiss_versions.hpp"

using namespace faiss;

namespace {

// The next two templates adapt to the changes in FAISS's interface since 1.11.
template <class Handler, class... Rest>
Handler* handler_of(void (HNSW::*)(DistanceComputer&, Handler&, Rest...) const);
using Handler = std::remove_pointer_t<decltype(handler_of(&HNSW::search_level_0))>;

void search(const auto& index, DistanceComputer& distances, Handler& results, VisitedTable& visited, int ef_search) {
    SearchParametersHNSW params;
    params.efSearch = ef_search;
    if constexpr (requires { index.hnsw.search(distances, results, visited, &params); }) {
        index.hnsw.search(distances, results, visited, &params);
    } else {
        index.hnsw.search(distances, &index, results, visited, &params);
        visited.advance();
    }
}

void prefetch(const void* start, size_t size) {
    const uintptr_t end = uintptr_t(start) + size;
    for (uintptr_t address = uintptr_t(start) & -lotus::cache_line; address < end; address += lotus::cache_line) {
        __builtin_prefetch(reinterpret_cast<const void*>(address));
    }
    asm volatile(""); // GCC drops calls to a function that only prefetches
}

// A Traversal computes the distances that FAISS requests, and keeps the nearest rows.
//
// A search is bound by memory latency and by mispredicted branches. FAISS always expands the
// nearest row that it has not expanded yet, so the list of hits predicts what it will request.
// A Traversal prefetches those codes, computes one expansion's distances together, and marks
// as visited the rows that FAISS would discard. None of that changes a result.
struct Traversal final : DistanceComputer, Handler {
    enum State { queued, prefetched, expanded };
    static constexpr size_t max_batch_size = 128;

    const IndexHNSW& index;
    VisitedTable& visited;
    const hnsw_query query;
    lotus::Kernel* const kernel = lotus::select_kernel(query);
    const hnsw_params params;
    const float* const vectors = static_cast<const IndexFlat*>(index.storage)->get_xb();
    const float sign = lotus::prefers_larger(index.hnsw) ? -1 : 1; // of the distances that FAISS sees
    hnsw_hit *const hits, *const log;
    int hit_count = 0, log_length = 0;
    int first_open = 0; // all hits before it are expanded
    // FAISS requests rows in fours, and then the rest one by one, which are visited by then.
    // Those are in expanding. Otherwise it will request the accepted rows next.
    std::span<const int32_t> expanding;
    hnsw_hit accepted[max_batch_size];
    int next_accepted = 0, accepted_count = 0;
    bool was_prefetched = false, reached_target = false;

    Traversal(const IndexHNSW& index, VisitedTable& visited, hnsw_query query, hnsw_params params, hnsw_hit* hits, hnsw_hit* log)
            : index(index), visited(visited), query(query), params(params), hits(hits), log(log) {
        threshold = sign * FLT_MAX;
    }

    const float* vector(size_t row) const { return vectors + row * index.d; }

    const uint8_t* code(size_t row) const { return query.row_codes + row * query.stride; }

    const hnsw_terms* terms(size_t row) const {
        const size_t size = query.is_short ? offsetof(hnsw_terms, margin) : sizeof(hnsw_terms);
        return reinterpret_cast<const hnsw_terms*>(static_cast<const char*>(query.row_terms) + row * size);
    }

    std::span<const int32_t> links(uint32_t row) const {
        const auto& level_offsets = index.hnsw.cum_nneighbor_per_level;
        return {index.hnsw.neighbors.data() + index.hnsw.offsets[row] + level_offsets[0], size_t(level_offsets[1] - level_offsets[0])};
    }

    // It has no branch on whether a row is visited, which no CPU can predict.
    std::span<int32_t> list_unvisited(std::span<const int32_t> links, int32_t* rows) const {
        size_t count = 0;
        for (const int32_t row : links.first(std::min(links.size(), max_batch_size))) {
            if (row < 0) break;
            rows[count] = row;
            count += !visited.get(row);
        }
        return {rows, count};
    }

    void prefetch_rows(std::span<const int32_t> rows) const {
        for (const int32_t row : rows) {
            if (params.use_vectors) {
                prefetch(vector(row), std::min(index.d * 4, 8 * lotus::cache_line));
            } else {
                prefetch(code(row), query.stride);
                prefetch(terms(row), 1);
            }
        }
    }

    void prefetch_links(uint32_t row) const { prefetch(links(row).data(), 2 * lotus::cache_line); }

    hnsw_hit* find_next_open() {
        while (first_open < hit_count && hits[first_open].state == expanded) first_open++;
        return first_open < std::min(hit_count, params.ef_search) ? &hits[first_open] : nullptr;
    }

    // It finds the row that FAISS is expanding, and returns its links after the last one requested.
    std::span<const int32_t> find_remaining_links(int32_t last_requested) {
        for (auto rest = expanding;;) {
            for (size_t i = 0; i < rest.size() && rest[i] >= 0; i++) {
                if (rest[i] == last_requested) return rest.subspan(i + 1);
            }
            hnsw_hit* hit = find_next_open();
            if (!hit) return {};
            was_prefetched = std::exchange(hit->state, expanded) == prefetched;
            rest = links(hit->row);
        }
    }

    // It appends the other unvisited links of the row that FAISS is expanding.
    int append_remaining(int32_t* rows, int count) {
        expanding = find_remaining_links(rows[count - 1]);
        const int remaining_count = list_unvisited(expanding, rows + count).size();
        if (!std::exchange(was_prefetched, true)) prefetch_rows({rows, size_t(count + remaining_count)});
        if (hnsw_hit* next = find_next_open(); next && next->state == queued) {
            int32_t buffer[max_batch_size];
            next->state = prefetched;
            prefetch_rows(list_unvisited(links(next->row), buffer));
        }
        for (int i = first_open + 1; i < std::min(first_open + 4, hit_count); i++) prefetch_links(hits[i].row);
        if (remaining_count > 0) expanding = {};
        return count + remaining_count;
    }

    // Both arrays must have capacity for three more.
    void compute_distances(int32_t* rows, int count, float* distances) const {
        if (params.use_vectors) {
            for (int i = 0; i < count; i++) {
                distances[i] = query.inner_product ? -fvec_inner_product(query.vector, vector(rows[i]), index.d)
                                                   : fvec_L2sqr(query.vector, vector(rows[i]), index.d);
            }
            return;
        }
        int32_t dots[max_batch_size + 8];
        std::fill_n(rows + count, 3, rows[0]);
        for (int i = 0; i < count; i += 4) {
            const uint8_t* const codes[] = {code(rows[i]), code(rows[i + 1]), code(rows[i + 2]), code(rows[i + 3])};
            kernel(query.code, codes, query.stride, dots + i);
        }
        const hnsw_query q = query; // a copy that the stores cannot alias
        for (int i = 0; i < count; i++) {
            const hnsw_terms* own = terms(rows[i]);
            const float product = q.is_short ? dots[i] + q.short_bias : dots[i] + q.bias_weight * own->bias;
            distances[i] = product * own->step * q.dot_weight + own->norm * q.norm_weight + q.constant;
        }
    }

    // It keeps the rows that FAISS would accept for its next requests, and hides the others from it.
    void partition(int32_t* rows, int count, const float* distances) {
        const float limit = sign * threshold;
        int near_count = 0, far_count = 0;
        for (int i = 0; i < count; i++) {
            const bool is_near = distances[i] < limit;
            accepted[near_count] = {distances[i], uint32_t(rows[i])};
            rows[far_count] = rows[i];
            near_count += is_near, far_count += !is_near;
        }
        for (int i = 0; i < far_count; i++) visited.set(rows[i]);
        for (int i = 0; i < near_count; i++) __builtin_prefetch(&index.hnsw.offsets[accepted[i].row]);
        next_accepted = 0, accepted_count = near_count;
    }

    void append_to_log(const int32_t* rows, int count, const float* distances) {
        count = std::min(count, params.max_visited_count - log_length);
        hnsw_hit* const end = log + std::exchange(log_length, log_length + count);
        for (int i = 0; i < count; i++) end[i] = {distances[i], uint32_t(rows[i])};
    }

    template <int n>
    void answer(const idx_t (&requested)[n], float* const (&results)[n]) {
        if (reached_target) {
            for (float* result : results) *result = sign * FLT_MAX;
        } else if (next_accepted + n <= accepted_count &&
                std::equal(requested, requested + n, accepted + next_accepted, [](idx_t row, hnsw_hit hit) { return row == hit.row; })) {
            for (float* result : results) *result = sign * accepted[next_accepted++].distance;
        } else {
            int32_t rows[max_batch_size + 8];
            float distances[max_batch_size + 8];
            std::copy_n(requested, n, rows);
            const bool is_on_bottom_level = hit_count > 0; // which starts with a hit
            const int count = is_on_bottom_level ? append_remaining(rows, n) : n;
            compute_distances(rows, count, distances);
            if (is_on_bottom_level) append_to_log(rows, count, distances);
            partition(rows + n, count - n, distances + n);
            for (int i = 0; i < n; i++) *results[i] = sign * distances[i];
        }
    }

    float operator()(idx_t row) override {
        float distance;
        answer({row}, {&distance});
        return distance;
    }

    void distances_batch_4(idx_t a, idx_t b, idx_t c, idx_t d, float& to_a, float& to_b, float& to_c, float& to_d) override {
        answer({a, b, c, d}, {&to_a, &to_b, &to_c, &to_d});
    }

    // A binary search that has no branch to mispredict.
    int find_rank(float distance) const {
        int rank = 0;
        for (int remaining = hit_count; remaining > 0; remaining /= 2) {
            rank += (remaining - remaining / 2) & -int(hits[rank + remaining / 2].distance <= distance);
        }
        return rank;
    }

    bool add_result(float distance, idx_t row) override {
        distance *= sign;
        if (log_length == 0) log[log_length++] = {distance, uint32_t(row)};
        const int rank = find_rank(distance);
        hit_count = std::min(hit_count + 1, params.max_hit_count);
        std::copy_backward(hits + rank, hits + hit_count - 1, hits + hit_count);
        hits[rank] = {distance, uint32_t(row), queued};
        if (rank <= first_open + 1) prefetch_links(row);
        first_open = std::min(first_open, rank);
        reached_target = reached_target || row == params.target_row;
        if (hit_count < params.max_hit_count) return false;
        threshold = sign * hits[hit_count - 1].distance;
        return true;
    }

    // It continues from the nearest of the rows that are in the log, and computes none of those again.
    void resume() {
        log_length = params.resumed_count;
        for (const hnsw_hit& hit : std::span(log, log_length)) visited.set(hit.row);
        const int count = std::min(log_length, params.ef_search);
        std::partial_sort(log, log + count, log + log_length, [](auto a, auto b) { return a.distance < b.distance; });
        std::vector<int32_t> rows(count);
        std::vector<float> distances(count);
        for (int i = 0; i < count; i++) rows[i] = log[i].row, distances[i] = sign * log[i].distance;
        SearchParametersHNSW settings;
        settings.efSearch = params.ef_search;
        HNSWStats stats;
        constexpr int from_all_at_once = 2;
        index.hnsw.search_level_0(*this, *this, count, rows.data(), distances.data(), from_all_at_once, stats, visited, &settings);
        visited.advance();
    }

    // A search calls neither of these.
    void set_query(const float*) override {}
    float symmetric_dis(idx_t, idx_t) override { throw std::logic_error("a traversal has only distances to its query"); }
};

} // namespace

hnsw_counts hnsw_traverse(const void* opaque, void* table, hnsw_query query, hnsw_params params, hnsw_hit* hits, hnsw_hit* log) {
    const IndexHNSW& index = *static_cast<const IndexHNSW*>(opaque);
    VisitedTable& visited = *static_cast<VisitedTable*>(table);
    try {
        Traversal traversal(index, visited, query, params, hits, log);
        if (params.excluded_row >= 0) visited.set(params.excluded_row);
        if (params.resumed_count > 0) {
            traversal.resume();
        } else {
            search(index, traversal, traversal, visited, params.ef_search);
        }
        return {traversal.hit_count, traversal.log_length};
    } catch (const std::bad_alloc&) {
        visited.advance();
        return {-1, 0};
    }
}
