#include "shim/torch/abi_calls.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/text.h"

enum reading {
    READ_NOTHING,
    READ_TENSOR,
    READ_OPTIONAL_TENSOR,
    READ_BOOL,
    READ_INT,
    READ_DTYPE,
    READ_OPTIONAL_DTYPE,
    READ_DEVICE,
    READ_OPTIONAL_DEVICE,
};

/* Sizes in integer words and in doubles. A class with a destructor travels as its address. */
static const struct type {
    const char *name;
    uint8_t reading, words, doubles;
} types[] = {
    {"at::Tensor const&", READ_TENSOR, 1, 0},
    {"at::Tensor&", READ_TENSOR, 1, 0},
    {"std::optional<at::Tensor> const&", READ_OPTIONAL_TENSOR, 1, 0},
    {"bool", READ_BOOL, 1, 0},
    {"long", READ_INT, 1, 0},
    {"c10::ScalarType", READ_DTYPE, 1, 0},
    {"std::optional<c10::ScalarType>", READ_OPTIONAL_DTYPE, 1, 0},
    {"c10::Device", READ_DEVICE, 1, 0},
    {"std::optional<c10::Device>", READ_OPTIONAL_DEVICE, 1, 0},
    {"double", READ_NOTHING, 0, 1},
    {"std::optional<double>", READ_NOTHING, 1, 1},
    {"c10::Scalar const&", READ_NOTHING, 1, 0},
    {"std::optional<c10::Scalar> const&", READ_NOTHING, 1, 0},
    {"c10::SymInt", READ_NOTHING, 1, 0},
    {"std::optional<c10::SymInt>", READ_NOTHING, 1, 0},
    {"std::optional<at::Generator>", READ_NOTHING, 1, 0},
    {"c10::MemoryFormat", READ_NOTHING, 1, 0},
    {"std::optional<c10::MemoryFormat>", READ_NOTHING, 1, 0},
    {"std::optional<c10::Layout>", READ_NOTHING, 1, 0},
    {"std::optional<bool>", READ_NOTHING, 1, 0},
    {"std::array<bool, 3ul>", READ_NOTHING, 1, 0},
    {"std::optional<long>", READ_NOTHING, 2, 0},
    {"c10::ArrayRef<long>", READ_NOTHING, 2, 0},
    {"c10::ArrayRef<c10::SymInt>", READ_NOTHING, 2, 0},
    {"c10::basic_string_view<char>", READ_NOTHING, 2, 0},
    {"std::basic_string_view<char, std::char_traits<char> >", READ_NOTHING, 2, 0},
    {"c10::OptionalArrayRef<long>", READ_NOTHING, 3, 0},
    {"c10::OptionalArrayRef<c10::SymInt>", READ_NOTHING, 3, 0},
};

/* std::optional<at::Tensor> */
struct optional_tensor {
    const void *tensor;
    bool engaged;
};

const char *abi_entry_name(const char *symbol, size_t *length) {
    if (strncmp(symbol, ABI_ENTRY_PREFIX, strlen(ABI_ENTRY_PREFIX)) != 0)
        return NULL;
    const char *name = symbol + strlen(ABI_ENTRY_PREFIX);
    for (*length = 0; *name >= '0' && *name <= '9'; name++)
        *length = *length * 10 + (size_t)(*name - '0');
    bool is_whole = strnlen(name, *length) == *length;
    return is_whole && text_starts_with(name + *length, "4callE") ? name : NULL;
}

/* The type that starts a list such as "long, bool)". */
static const struct type *find_type(const char *list) {
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t length = strlen(types[i].name);
        if (strncmp(list, types[i].name, length) == 0 &&
            (list[length] == ',' || list[length] == ')'))
            return &types[i];
    }
    return NULL;
}

static int place_arguments(const char *list, bool returns_object, struct signature *signature) {
    struct call_room room = call_start(returns_object);
    for (signature->count = 0; signature->count < CALL_ARGUMENTS_MAX;) {
        const struct type *type = find_type(list);
        if (!type)
            return -ENOTSUP;
        signature->arguments[signature->count].reading = type->reading;
        signature->arguments[signature->count++].word =
            call_place(&room, type->words, type->doubles);
        list += strlen(type->name);
        if (*list == ')')
            return call_fits(&room) ? 0 : -ENOTSUP;
        list += strlen(", ");
    }
    return -ENOTSUP;
}

int abi_read_signature(const char *symbol, bool returns_object, struct signature *signature) {
    char *declaration = abi.demangle(symbol, NULL, NULL, NULL);
    const char *list = declaration ? strchr(declaration, '(') : NULL;
    int result = list ? place_arguments(list + 1, returns_object, signature) : -ENOTSUP;
    free(declaration);
    return result;
}

static void *pointer_in(uintptr_t word) {
    return (void *)word; // NOLINT(performance-no-int-to-ptr): it came in a register
}

bool abi_is_mapped(uintptr_t address) {
    unsigned char is_resident;
    return address % sizeof(void *) == 0 &&
           mincore(pointer_in(address & ~((uintptr_t)getpagesize() - 1)), 1, &is_resident) == 0;
}

bool abi_can_box(const struct signature *signature, const union call_words *words) {
    for (size_t i = 0; i < signature->count; i++) {
        uint8_t reading = signature->arguments[i].reading;
        if (reading != READ_TENSOR && reading != READ_OPTIONAL_TENSOR)
            continue;
        if (!abi_is_mapped(words->all[signature->arguments[i].word]))
            return false;
    }
    return true;
}

/* A small optional has its flag in the byte after its value. */
static inline struct torch_value box(enum reading reading, uintptr_t word) {
    const struct optional_tensor *optional = pointer_in(word);
    const struct torch_value none = {.tag = TORCH_TAG_NONE};
    switch (reading) {
    case READ_OPTIONAL_TENSOR:
        return optional->engaged ? (struct torch_value){{optional->tensor}, TORCH_TAG_TENSOR}
                                 : none;
    case READ_BOOL:
        return (struct torch_value){{.integer = (uint8_t)word}, TORCH_TAG_NONE};
    case READ_INT:
        return (struct torch_value){{.integer = (int64_t)word}, abi.int_tag};
    case READ_OPTIONAL_DTYPE:
    case READ_DTYPE:
        return reading == READ_DTYPE || (uint8_t)(word >> 8)
                   ? (struct torch_value){{.integer = (uint8_t)word}, abi.int_tag}
                   : none;
    case READ_OPTIONAL_DEVICE:
    case READ_DEVICE:
        return reading == READ_DEVICE || (uint8_t)(word >> 16)
                   ? (struct torch_value){{.integer = (uint8_t)word}, abi.device_tag}
                   : none;
    default:
        return none;
    }
}

void abi_box(const struct signature *signature, const union call_words *words,
             struct torch_value values[CALL_ARGUMENTS_MAX]) {
    for (size_t i = 0; i < signature->count; i++) {
        enum reading reading = signature->arguments[i].reading;
        values[i] = (struct torch_value){.tag = TORCH_TAG_NONE};
        if (reading == READ_NOTHING)
            continue;
        uintptr_t word = words->all[signature->arguments[i].word];
        if (USUALLY(reading == READ_TENSOR))
            values[i] = (struct torch_value){{*(const void **)pointer_in(word)}, TORCH_TAG_TENSOR};
        else
            values[i] = box(reading, word);
    }
}

static bool is_alike(enum reading reading, const struct torch_value *ours,
                     const struct torch_value *theirs) {
    if (reading == READ_NOTHING)
        return theirs->tag != TORCH_TAG_TENSOR && theirs->tag != abi.device_tag &&
               !abi_tensor(abi_at(abi_list(theirs), 0));
    if (reading == READ_BOOL)
        return abi_bool(ours) == abi_bool(theirs);
    if (ours->tag != theirs->tag || ours->tag == TORCH_TAG_NONE)
        return ours->tag == theirs->tag;
    return ours->tag == abi.device_tag ? ours->as.device_type == theirs->as.device_type
                                       : ours->as.integer == theirs->as.integer;
}

bool abi_boxed_alike(const struct signature *signature, const struct torch_value *ours,
                     struct torch_values theirs) {
    bool alike = theirs.count == signature->count;
    for (size_t i = 0; alike && i < theirs.count; i++)
        alike = is_alike(signature->arguments[i].reading, &ours[i], &theirs.items[i]);
    return alike;
}
