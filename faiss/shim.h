// What the Go package needs from FAISS and the C API lacks.
//
// A function that returns char* returns NULL, or the text of the exception it
// caught, which the caller frees unless it is lotus_out_of_memory. An index is a
// faiss::Index*. A location identifies a vector in the lowest layer of an index.
#ifndef LOTUS_SHIM_H
#define LOTUS_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOTUS_MAX_DIM 65536

extern char lotus_out_of_memory[];

// The properties of an index that never change. The pointers refer to the index's
// own fields, so Go reads current values without a call.
typedef struct {
    int dim;
    int metric;
    const int64_t* count;
    const bool* trained;
    // The vectors of the lowest layer, or NULL unless it is a plain Flat. They have row_dim values.
    float* const* rows;
    int row_dim;
    // The faiss::IndexHNSW whose storage is those rows, or NULL, and its efSearch.
    const void* graph;
    const int* ef_search;
    bool custom_ids;
    bool mapped; // it has an IDMap
    bool renumbers;
    bool lossless;
    bool transforms;
    bool normalizes;
    int64_t code_size; // in bytes, of the lowest layer; 0 if it is unknown
    bool plain_codes;  // see has_plain_codes
    bool fast_scan;
    bool rabitq;
    bool labelled;     // a vector's label is not its position
    bool deduplicates; // exact copies share one entry of a list
    int64_t lists;     // 1 unless the vectors are in inverted lists
} lotus_traits;

typedef struct {
    int64_t ef_search;
    int64_t nprobe;
    int64_t effort;
    bool exhaustive;
    const void* selector; // NULL allows all labels
    bool selector_is_hint;
} lotus_params;

typedef struct {
    int64_t found;
    char* error;
} lotus_result;

typedef struct {
    int64_t label, location;
} lotus_entry;

// How an add stores its vectors.
typedef enum { lotus_in_steps, lotus_in_steps_then_link, lotus_at_once } lotus_add_method;

// index.cpp
const char* lotus_version(void);
void lotus_set_threads(int n);
lotus_traits lotus_describe(const void* index);

// contents.cpp
char* lotus_list_all(const void* index, lotus_entry* entries, bool* ordered);
char* lotus_list_added(const void* index, int64_t* listed, int64_t n, lotus_entry* entries);
char* lotus_list_selected(const void* index, const void* selector, lotus_entry** entries, size_t* n); // the caller frees *entries
void lotus_map_labels(const void* index, int64_t n, int64_t* labels);

// codec.cpp
void lotus_restore_decoder(void* index);
char* lotus_decode(const void* index, int64_t n, const lotus_entry* entries, float* vectors);
char* lotus_round_trip(const void* index, int64_t n, const float* vectors, float* decoded);
char* lotus_transform(const void* index, const float* query, float* transformed);
char* lotus_score(const void* index, const float* query, int64_t n, const lotus_entry* entries, float* scores);

// storage.cpp
char* lotus_check_changeable(const void* index);
char* lotus_check_writable(const void* index);

// add.cpp and link.cpp; *checkpoint and *linker start as NULL, and belong to one index.
lotus_add_method lotus_choose_add_method(const void* index);
char* lotus_check_add(const void* index, bool with_ids);
int64_t lotus_estimate_add(void* index, int64_t n);
char* lotus_begin_add(void* index, void** checkpoint, int64_t n);
char* lotus_store(void* index, int64_t n, const float* vectors, const int64_t* ids, bool defer_links);
char* lotus_undo_add(void* index, const void* checkpoint);
void lotus_free_checkpoint(void* checkpoint);
char* lotus_begin_linking(void* index, void** linker, int64_t n);
char* lotus_link(void* index, void* linker, int64_t n);
void lotus_free_linker(void* linker);

// remove.cpp
char* lotus_check_removable(const void* index);
char* lotus_remove(void* index, int64_t n, const lotus_entry* entries, int64_t* listed);
char* lotus_reset(void* index);

// validate.cpp
int64_t lotus_find_invalid_row(const float* rows, int64_t n, int64_t dim);
char* lotus_validate(const void* index);

// search.cpp
char* lotus_new_selector(const int64_t* labels, size_t n, bool complement, void** selector);
void lotus_free_selector(void* selector);
lotus_result lotus_search(const void* index, const float* query, lotus_params params, int64_t k, float* distances, int64_t* labels);

// file.cpp; stream is a cgo.Handle.
char* lotus_read(uintptr_t stream, void** index);
char* lotus_write(const void* index, uintptr_t stream);

#ifdef __cplusplus
}
#endif
#endif
