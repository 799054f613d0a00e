// Adapters for the changes in FAISS's HNSW interface since 1.11.
#pragma once

#include <faiss/IndexHNSW.h>
#include <faiss/impl/AuxIndexStructures.h>
#if __has_include(<faiss/impl/VisitedTable.h>)
#include <faiss/impl/VisitedTable.h>
#endif

#define LOTUS_FAISS_VERSION (FAISS_VERSION_MAJOR * 1'00'00 + FAISS_VERSION_MINOR * 1'00 + FAISS_VERSION_PATCH)

namespace lotus {

// Later versions may keep visited rows in a hash set; false asks for the faster array.
template <class Table>
Table* new_visited_table(int size) {
    if constexpr (requires { Table::create(size, false); }) {
        return Table::create(size, false).release();
    } else if constexpr (requires { Table(size, false); }) {
        return new Table(size, false);
    } else {
        return new Table(size);
    }
}

// In later versions a graph of inner products takes them as they are, not negated.
bool prefers_larger(const auto& graph) {
    if constexpr (requires { graph.is_similarity; }) {
        return graph.is_similarity;
    } else {
        return false;
    }
}

} // namespace lotus
