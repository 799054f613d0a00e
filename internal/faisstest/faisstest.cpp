//go:build cgo && !nofaiss

#include <faiss/IndexFlat.h>
#include <faiss/IndexIVF.h>
#include <faiss/invlists/OnDiskInvertedLists.h>

#include <algorithm>

using namespace faiss;

namespace {

struct Backwards : IndexFlat {
    explicit Backwards(int dim) : IndexFlat(dim, METRIC_L2) {}

    std::vector<float> reversed(idx_t n, const float* x) const {
        std::vector<float> out(n * d);
        for (idx_t i = 0; i < n; i++) std::reverse_copy(x + i * d, x + (i + 1) * d, out.begin() + i * d);
        return out;
    }

    void add(idx_t n, const float* x) override { IndexFlat::add(n, reversed(n, x).data()); }

    void search(idx_t n, const float* x, idx_t k, float* distances, idx_t* labels,
            const SearchParameters* params) const override {
        IndexFlat::search(n, reversed(n, x).data(), k, distances, labels, params);
    }

    void reconstruct(idx_t key, float* vector) const override {
        IndexFlat::reconstruct(key, vector);
        std::reverse(vector, vector + d);
    }
};

IndexIVF& as_ivf(void* index) {
    return dynamic_cast<IndexIVF&>(*static_cast<Index*>(index));
}

} // namespace

extern "C" void* faisstest_backwards(int dim) {
    return static_cast<Index*>(new Backwards(dim));
}

extern "C" void faisstest_direct_map(void* index, bool hashed) {
    as_ivf(index).set_direct_map_type(hashed ? DirectMap::Hashtable : DirectMap::Array);
}

extern "C" void faisstest_move_lists(void* index, const char* path) {
    IndexIVF& ivf = as_ivf(index);
    auto disk = new OnDiskInvertedLists(ivf.nlist, ivf.code_size, path);
    disk->merge_from_1(ivf.invlists);
    ivf.replace_invlists(disk, true);
}
