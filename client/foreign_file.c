#include "client/foreign_file.h"

#include <string.h>

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *explanation;
} kinds[] = {
    {SIGNATURE("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
     "it holds weights, as a .pdiparams file does; a Paddle program is the .pdmodel or .json file "
     "beside it"},
    {SIGNATURE("\x80"), "it is a Python pickle, as .pdparams, .pdopt and .info files are"},
    {SIGNATURE("\x1F\x8B"), "it is compressed with gzip; unpack it first"},
    {SIGNATURE("\x28\xB5\x2F\xFD"), "it is compressed with zstd; unpack it first"},
    {SIGNATURE("\xFD\x37\x7A\x58\x5A"), "it is compressed with xz; unpack it first"},
    {SIGNATURE("BZh"), "it is compressed with bzip2; unpack it first"},
    {SIGNATURE("PK\3\4"), "it is a zip archive or a PyTorch checkpoint"},
    {SIGNATURE("\x08"), "it looks like an ONNX model"},
    {SIGNATURE("version https://git-lfs"), "it is a Git LFS pointer; 'git lfs pull' gets the file"},
};

const char *foreign_file_explain(const struct buffer *head) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (head->size >= kinds[i].size && memcmp(head->data, kinds[i].bytes, kinds[i].size) == 0)
            return kinds[i].explanation;
    return NULL;
}
