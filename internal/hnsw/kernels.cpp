//go:build cgo && !nofaiss

// The kernels that FAISS's search calls. They cannot be Go assembly, because a
// call from C into Go costs more than a distance.
#include <algorithm>

#include "faiss.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace lotus {
namespace {

void dots_portable(const uint8_t* query, const uint8_t* const codes[4], int stride, int32_t dots[4]) {
    for (int i = 0; i < 4; i++) {
        int32_t sum = 0;
        for (size_t offset = 0; offset < size_t(stride); offset += cache_line) {
            for (size_t j = 0; j < cache_line; j++) sum += query[offset + j] * int8_t(codes[i][offset + j]);
        }
        dots[i] = sum;
    }
}

constexpr int short_block = 32; // see shortBlockBytes in Go

void short_dots_portable(const uint8_t* query, const uint8_t* const codes[4], int stride, int32_t dots[4]) {
    for (int i = 0; i < 4; i++) {
        int32_t sum = 0;
        for (size_t offset = 0; offset < size_t(stride); offset += short_block) {
            const uint8_t *low = query + 2 * offset, *high = low + short_block, *code = codes[i] + offset;
            for (size_t j = 0; j < short_block; j++) sum += int8_t(low[j]) * (code[j] & 15) + int8_t(high[j]) * (code[j] >> 4);
        }
        dots[i] = sum;
    }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] inline void store_totals(const __m256i sums[4], int32_t dots[4]) {
    const __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
    _mm_storeu_si128((__m128i*)dots, _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}

// On this tier codes have seven bits, so two products with the query fit sixteen: 2 * 255 * 63 < 32768.
[[gnu::target("avx2")]] void dots_avx2(const uint8_t* query, const uint8_t* const codes[4], int stride, int32_t dots[4]) {
    __m256i sums[4] = {};
    for (int offset = 0; offset < stride; offset += sizeof(__m256i)) {
        const __m256i q = _mm256_loadu_si256((const __m256i*)(query + offset));
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            const __m256i pairs = _mm256_maddubs_epi16(q, _mm256_loadu_si256((const __m256i*)(codes[i] + offset)));
            sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
    }
    store_totals(sums, dots);
}

// Four blocks fit a sum of sixteen bits: 4 * 4 * 15 * 127 < 32768.
[[gnu::target("avx2")]] void short_dots_avx2(const uint8_t* query, const uint8_t* const codes[4], int stride, int32_t dots[4]) {
    const __m256i mask = _mm256_set1_epi8(15);
    __m256i sums[4] = {};
    for (size_t offset = 0; offset < size_t(stride);) {
        __m256i narrow[4] = {};
        for (const size_t end = std::min<size_t>(offset + 4 * short_block, stride); offset < end; offset += short_block) {
            const __m256i low = _mm256_loadu_si256((const __m256i*)(query + 2 * offset));
            const __m256i high = _mm256_loadu_si256((const __m256i*)(query + 2 * offset + short_block));
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++) {
                const __m256i code = _mm256_loadu_si256((const __m256i*)(codes[i] + offset));
                narrow[i] = _mm256_add_epi16(narrow[i], _mm256_maddubs_epi16(_mm256_and_si256(code, mask), low));
                narrow[i] = _mm256_add_epi16(narrow[i], _mm256_maddubs_epi16(_mm256_and_si256(_mm256_srli_epi16(code, 4), mask), high));
            }
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(narrow[i], _mm256_set1_epi16(1)));
    }
    store_totals(sums, dots);
}

[[gnu::target("avx512f,avx512vnni")]] void dots_avx512(
        const uint8_t* query, const uint8_t* const codes[4], int stride, int32_t dots[4]) {
    __m512i sums[4] = {};
    for (int offset = 0; offset < stride; offset += sizeof(__m512i)) {
        const __m512i q = _mm512_loadu_si512(query + offset);
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) sums[i] = _mm512_dpbusd_epi32(sums[i], q, _mm512_loadu_si512(codes[i] + offset));
    }
    __m256i halves[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        halves[i] = _mm256_add_epi32(_mm512_castsi512_si256(sums[i]), _mm512_extracti64x4_epi64(sums[i], 1));
    }
    store_totals(halves, dots);
}
#endif

} // namespace

Kernel* select_kernel(const hnsw_query& query) {
#ifdef __x86_64__
    if (query.is_short && (query.use_avx2 || query.use_avx512)) return short_dots_avx2;
    if (query.use_avx512) return dots_avx512;
    if (query.use_avx2) return dots_avx2;
#endif
    return query.is_short ? short_dots_portable : dots_portable;
}

} // namespace lotus
