// Helpers shared by the C++ files.
#pragma once

#include <faiss/IndexFastScan.h>
#include <faiss/IndexFlat.h>
#include <faiss/IndexHNSW.h>
#include <faiss/IndexIDMap.h>
#include <faiss/IndexIVFFlat.h>
#include <faiss/IndexIVFPQ.h>
#include <faiss/IndexIVFPQFastScan.h>
#include <faiss/IndexPQ.h>
#include <faiss/IndexPQFastScan.h>
#include <faiss/IndexPreTransform.h>
#include <faiss/IndexRefine.h>
#include <faiss/IndexScalarQuantizer.h>
#include <omp.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <typeinfo>

#include "shim.h"

namespace lotus {

// as is a dynamic_cast. One that fails compares the name of every base class, and a dozen of
// those take longer than decoding a vector, so it remembers the types for which it has failed.
template <class T>
const T* as(const faiss::Index* index) {
    static std::atomic<const std::type_info*> other_types[31];
    if (!index) return nullptr;
    const std::type_info* type = &typeid(*index);
    auto& slot = other_types[uintptr_t(type) % std::size(other_types)];
    if (slot.load(std::memory_order_relaxed) == type) return nullptr;
    auto result = dynamic_cast<const T*>(index);
    if (!result) slot.store(type, std::memory_order_relaxed);
    return result;
}

template <class T>
T* as(faiss::Index* index) {
    return const_cast<T*>(as<T>(static_cast<const faiss::Index*>(index)));
}

// is_exactly reports whether index has one of the types, and not a subclass that may differ.
template <class... Types>
bool is_exactly(const faiss::Index* index) {
    return ((typeid(*index) == typeid(Types)) || ...);
}

inline void require(bool ok, const char* message) {
    if (!ok) throw std::runtime_error(message);
}

// inner_layer returns the layer below index that holds its vectors, or null at the bottom.
inline faiss::Index* inner_layer(const faiss::Index* index) {
    if (auto hnsw = as<faiss::IndexHNSW>(index)) return hnsw->storage;
    if (auto map = as<faiss::IndexIDMap>(index)) return map->index;
    if (auto transform = as<faiss::IndexPreTransform>(index)) return transform->index;
    if (auto refine = as<faiss::IndexRefine>(index)) return refine->refine_index;
    return nullptr;
}

// lowest_layer returns the lowest layer, which holds the vectors itself.
inline faiss::Index* lowest_layer(const faiss::Index* index) {
    while (auto below = inner_layer(index)) index = below;
    return const_cast<faiss::Index*>(index);
}

// searched_layer returns the layer that finds the candidates: a graph, an IVF or a flat index.
inline faiss::Index* searched_layer(const faiss::Index* index) {
    if (auto refine = as<faiss::IndexRefine>(index)) return searched_layer(refine->base_index);
    if (as<faiss::IndexHNSW>(index) || !inner_layer(index)) return const_cast<faiss::Index*>(index);
    return searched_layer(inner_layer(index));
}

inline faiss::Index* below_transforms(const faiss::Index* index) {
    while (auto transform = as<faiss::IndexPreTransform>(index)) index = transform->index;
    return const_cast<faiss::Index*>(index);
}

// renumbers reports whether removing a vector shifts the labels that follow it.
inline bool renumbers(const faiss::Index* index) {
    index = below_transforms(index);
    return as<faiss::IndexFlatCodes>(index) || as<faiss::IndexFastScan>(index);
}

// has_rows reports whether the codes of index are its vectors, one after another.
// Other subclasses of IndexFlat, such as Panorama, lay them out in their own way.
inline bool has_rows(const faiss::Index* index) {
    return is_exactly<faiss::IndexFlat, faiss::IndexFlatL2, faiss::IndexFlatIP>(index);
}

// has_plain_codes reports whether each code of a lowest layer is all that it holds of a
// vector, and its score is that of the decoded vector. RaBitQ, for one, corrects its scores.
inline bool has_plain_codes(const faiss::Index* index) {
    using namespace faiss;
    return as<IndexFlat>(index) || as<IndexIVFFlat>(index) ||
            is_exactly<IndexScalarQuantizer, IndexPQ, IndexPQFastScan, IndexIVFScalarQuantizer, IndexIVFPQ, IndexIVFPQFastScan>(index);
}

// The OpenMP thread count belongs to the OS thread, which Go reuses for other goroutines.
struct OneThread {
    const int before = omp_get_max_threads();

    OneThread() { omp_set_num_threads(1); }
    ~OneThread() { omp_set_num_threads(before); }
};

// Transformed holds vectors after the transforms of one layer.
struct Transformed {
    const float* const vectors;
    const std::unique_ptr<const float[]> storage;

    Transformed(const faiss::IndexPreTransform* layer, faiss::idx_t n, const float* input)
            : vectors(layer->apply_chain(n, input)), storage(vectors == input ? nullptr : vectors) {
        require(lotus_find_invalid_row(vectors, n, layer->index->d) < 0,
                "the index's transform turns a vector into NaN, or makes it too large");
    }
};

// with_transformed calls fn with vectors as the lowest layer takes them.
void with_transformed(const faiss::Index* index, faiss::idx_t n, const float* vectors, auto fn) {
    if (!index) return fn(vectors);
    auto layer = as<faiss::IndexPreTransform>(index);
    with_transformed(inner_layer(index), n, layer ? Transformed(layer, n, vectors).vectors : vectors, fn);
}

// shrink_list and shrink_codes drop the last entries of an inverted list and of a flat fast-scan index.
void shrink_list(faiss::InvertedLists* lists, size_t list, size_t size);
void shrink_codes(faiss::IndexFastScan* index, faiss::idx_t size);

// decode gives the vector at an offset in an inverted list.
inline void decode(const faiss::IndexIVF* ivf, size_t list, size_t offset, float* vector) {
    // A deduplicating index does not decode, though its lists are plain ones.
    if (auto dedup = as<faiss::IndexIVFFlatDedup>(ivf)) {
        return dedup->IndexIVFFlat::reconstruct_from_offset(list, offset, vector);
    }
    ivf->reconstruct_from_offset(list, offset, vector);
}

// copy_error_text copies the text of an exception for Go, which frees it.
inline char* copy_error_text(const char* text) noexcept {
    char* copy = strdup(text);
    return copy ? copy : lotus_out_of_memory;
}

// catch_exceptions keeps exceptions from unwinding into Go, and returns their text.
template <class Fn>
char* catch_exceptions(Fn fn) noexcept {
    try {
        fn();
        return nullptr;
    } catch (const std::bad_alloc&) {
        return lotus_out_of_memory;
    } catch (const std::exception& e) {
        return copy_error_text(e.what());
    } catch (...) {
        return copy_error_text("unknown C++ exception");
    }
}

} // namespace lotus
