// The C interface to FAISS's graph search. Go owns the vectors, the codes and the links.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The terms of one code in simd.Codes. A short code has only the first two.
typedef struct {
    float step, norm, margin;
    int32_t bias;
} hnsw_terms;

// The estimated distance to a row is constant + norm_weight * norm + dot_weight * step * product.
// The product is code . row's code, plus bias_weight * bias, or plus short_bias for short codes.
typedef struct {
    const float* vector;
    bool inner_product;
    // It is padded with zeros to a multiple of 64 bytes. It is signed, and the rows' codes
    // unsigned, if those are short; otherwise the reverse.
    const uint8_t* code;
    float constant, norm_weight, dot_weight, short_bias;
    int32_t bias_weight;
    const uint8_t* row_codes;
    const void* row_terms;
    int stride;
    bool is_short, use_avx2, use_avx512;
} hnsw_query;

// See searchParams in Go. A row of -1 means none.
typedef struct {
    int ef_search, max_hit_count, max_visited_count;
    int resumed_count; // of the rows that visited holds from a traversal with a lower ef_search
    bool use_vectors;
    int32_t target_row, excluded_row;
} hnsw_params;

typedef struct {
    float distance; // squared L2, or the negated inner product
    uint32_t row;
    int32_t state; // private to the traversal
} hnsw_hit;

typedef struct {
    int hit_count, visited_count;
} hnsw_counts;

// These return null if memory ran out. The caller fills the capacity + 1 offsets.
void* hnsw_new_index(
        int dim, int m, bool inner_product, float* vectors, size_t capacity, int32_t* links, size_t link_count, size_t** offsets);
void* hnsw_new_visited_table(int capacity);

void hnsw_free_index(void* index);
void hnsw_free_visited_table(void* table);

void hnsw_set_topology(void* index, int64_t row_count, int32_t entry_point, int max_level, int bottom_level);

// hits gets the nearest rows, nearest first, and visited the first rows of the bottom level
// whose distances were computed. The hit count is -1 if memory ran out.
hnsw_counts hnsw_traverse(const void* index, void* visited_table, hnsw_query query, hnsw_params params, hnsw_hit* hits, hnsw_hit* visited);

#ifdef __cplusplus
}

namespace lotus {

constexpr int cache_line = 64;

// A kernel multiplies the query by four codes. It may read up to a multiple of 64 bytes of
// each: the query's padding cancels the bytes past a code.
using Kernel = void(const uint8_t* query, const uint8_t* const codes[4], int stride, int32_t dots[4]);
Kernel* select_kernel(const hnsw_query& query);

} // namespace lotus
#endif
