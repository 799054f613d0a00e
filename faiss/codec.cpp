//go:build cgo && !nofaiss

// The vectors that an index's codes stand for. Each call runs on one thread.
#include <faiss/IndexIVFAdditiveQuantizerFastScan.h>
#include <faiss/utils/distances.h>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

namespace {

// It decodes one vector at a time. The default reconstruct_n would throw inside an OpenMP
// region, which aborts, and a subclass of IndexFlat may inherit one that ignores its layout.
struct Decoder {
    const Index* const lowest;
    const IndexIVF* const ivf = as<IndexIVF>(lowest);

    explicit Decoder(const Index* index) : lowest(lowest_layer(index)) {
        auto fast_scan = as<IndexIVFFastScan>(lowest);
        require(!fast_scan || fast_scan->fine_quantizer, "this kind of fast-scan index has no decoder");
    }

    void operator()(idx_t location, float* vector) const {
        if (!ivf) return lowest->reconstruct(location, vector);
        decode(ivf, lo_listno(location), lo_offset(location), vector);
    }
};

// reverse_transforms has produce write n vectors of the lowest layer, and takes them up to index.
void reverse_transforms(const Index* index, idx_t n, float* vectors, auto produce) {
    if (!index) return produce(vectors);
    auto layer = as<IndexPreTransform>(index);
    if (!layer) return reverse_transforms(inner_layer(index), n, vectors, produce);
    std::vector<float> transformed(n * layer->index->d);
    reverse_transforms(layer->index, n, transformed.data(), produce);
    layer->reverse_chain(n, transformed.data(), vectors);
}

} // namespace

// FAISS's reader leaves the decoder of a fast-scan IVF unset.
void lotus_restore_decoder(void* opaque) {
    Index* lowest = lowest_layer(static_cast<Index*>(opaque));
    if (auto ivf = as<IndexIVFPQFastScan>(lowest); ivf && !ivf->fine_quantizer) ivf->fine_quantizer = &ivf->pq;
    if (auto ivf = as<IndexIVFAdditiveQuantizerFastScan>(lowest); ivf && !ivf->fine_quantizer) ivf->fine_quantizer = ivf->aq;
}

char* lotus_decode(const void* opaque, int64_t n, const lotus_entry* entries, float* vectors) {
    return catch_exceptions([&] {
        OneThread single;
        auto index = static_cast<const Index*>(opaque);
        const Decoder decoder(index);
        reverse_transforms(index, n, vectors, [&](float* decoded) {
            for (idx_t i = 0; i < n; i++) decoder(entries[i].location, decoded + i * decoder.lowest->d);
        });
    });
}

char* lotus_round_trip(const void* opaque, int64_t n, const float* vectors, float* decoded) {
    return catch_exceptions([&] {
        OneThread single;
        auto index = static_cast<const Index*>(opaque);
        const Index* lowest = Decoder(index).lowest;
        std::vector<uint8_t> codes(n * lowest->sa_code_size());
        with_transformed(index, n, vectors, [&](const float* input) { lowest->sa_encode(n, input, codes.data()); });
        reverse_transforms(index, n, decoded, [&](float* output) { lowest->sa_decode(n, codes.data(), output); });
    });
}

char* lotus_transform(const void* opaque, const float* query, float* transformed) {
    return catch_exceptions([&] {
        OneThread single;
        auto index = static_cast<const Index*>(opaque);
        with_transformed(index, 1, query, [&](const float* result) { std::copy_n(result, lowest_layer(index)->d, transformed); });
    });
}

char* lotus_score(const void* opaque, const float* query, int64_t n, const lotus_entry* entries, float* scores) {
    return catch_exceptions([&] {
        OneThread single;
        auto index = static_cast<const Index*>(opaque);
        const Decoder decoder(index);
        std::vector<float> vector(decoder.lowest->d);
        with_transformed(index, 1, query, [&](const float* transformed) {
            for (idx_t i = 0; i < n; i++) {
                decoder(entries[i].location, vector.data());
                scores[i] = index->metric_type == METRIC_L2 ? fvec_L2sqr(transformed, vector.data(), vector.size())
                                                            : fvec_inner_product(transformed, vector.data(), vector.size());
            }
        });
    });
}
