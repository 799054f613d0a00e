//go:build cgo && !nofaiss

// FAISS's reader and writer, joined to Go streams.
#include <faiss/impl/io.h>
#include <faiss/index_io.h>

#include "glue.hpp"

using namespace faiss;
using namespace lotus;

extern "C" bool lotusTransfer(uintptr_t stream, void* data, size_t size, size_t count);

namespace {

size_t transfer(uintptr_t stream, const void* data, size_t size, size_t count) {
    require(size * count == 0 || lotusTransfer(stream, const_cast<void*>(data), size, count), "the stream failed");
    return count;
}

struct Writer : IOWriter {
    uintptr_t stream;

    size_t operator()(const void* data, size_t size, size_t count) override {
        return transfer(stream, data, size, count);
    }
};

struct Reader : IOReader {
    uintptr_t stream;

    size_t operator()(void* data, size_t size, size_t count) override {
        return transfer(stream, data, size, count);
    }
};

} // namespace

char* lotus_read(uintptr_t stream, void** index) {
    Reader reader;
    reader.stream = stream;
    return catch_exceptions([&] { *index = read_index(&reader); });
}

char* lotus_write(const void* index, uintptr_t stream) {
    Writer writer;
    writer.stream = stream;
    return catch_exceptions([&] { write_index(static_cast<const Index*>(index), &writer); });
}
