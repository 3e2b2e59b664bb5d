/* Each product is written out as XLA would print it, so that hlo_ops.c alone says what it means. */
#include "workload/graphs/hlo_proto.h"

#include "workload/graphs/hlo_ops.h"
#include "workload/graphs/wire.h"

#include <inttypes.h>

/* Field numbers, from OpenXLA's hlo.proto and xla_data.proto. */
enum { PROTO_MODULE = 1, MODULE_COMPUTATION = 3, MODULE_PAYLOAD = 22 };
enum { COMPUTATION_INSTRUCTION = 2, COMPUTATION_ID = 5 };
enum { NAME = 1, OPCODE, SHAPE, METADATA = 7, WINDOW = 15, CONVOLUTION_AXES, TARGET = 28 };
enum { DOT_AXES = 30, ID = 35, OPERAND_IDS, CALLED_IDS = 38, CONFIG = 43, FEATURE_GROUPS = 50 };
enum { PRECISION = 51, BATCH_GROUPS = 58, CONFIG_PAYLOAD = 99 };
enum { SHAPE_TYPE = 2, SHAPE_SIZES, SHAPE_ELEMENT, SHAPE_LAYOUT, SHAPE_IS_DYNAMIC };
enum { LAYOUT_ORDER = 1, METADATA_OP_NAME = 2, PRECISION_ALGORITHM = 2 };
enum { WINDOW_AXIS = 1, WINDOW_BASE_DILATION = 6, PAYLOAD_VALUE = 1, PAYLOAD_ID };

typedef struct placed {
    uint64_t computation;
    gs_word op;
    gs_finding finding;
} placed;

typedef struct reader {
    gs_bytes module;
    gs_keys ids;      /* Of the instructions of the open computation. */
    gs_bytes *shapes; /* For each of ids. */
    placed *found;
    size_t count, shape_capacity, found_capacity;
    char line[8192];
    bool damaged;
    gs_error *err;
} reader;

#define PRINT(r, ...) gs_append((r)->line, sizeof(r)->line, "", __VA_ARGS__)

static gs_wire_field field(reader *r, gs_bytes message, uint32_t number) {
    return gs_field_of(message, number, &r->damaged);
}

static void print_word(reader *r, const char *before, gs_bytes bytes, const char *after) {
    gs_word word = gs_as_word(bytes);
    PRINT(r, "%s%.*s%s", before, (int)gs_min((int64_t)word.length, 4096), word.text, after);
}

static void print_axes(reader *r, const char *before, gs_bytes message, uint32_t number,
                       const char *after) {
    gs_axes axes;
    PRINT(r, "%s%s", before, gs_integers_of(message, number, &axes, &r->damaged) ? "" : "?");
    for (int i = 0; i < axes.count; i++)
        PRINT(r, "%s%" PRId64, i ? "," : "", axes.at[i]);
    PRINT(r, "%s", after);
}

static void print_shape(reader *r, gs_bytes shape) {
    static const char *const types[] = {
        [1] = "pred",        [2] = "s8",          [3] = "s16",      [4] = "s32",       [5] = "s64",
        [6] = "u8",          [10] = "f16",        [11] = "f32",     [12] = "f64",      [15] = "c64",
        [16] = "bf16",       [18] = "c128",       [19] = "f8e5m2",  [20] = "f8e4m3fn", [21] = "s4",
        [24] = "f8e5m2fnuz", [25] = "f8e4m3fnuz", [32] = "f4e2m1fn"};
    /* A library call gives a tuple of its result and a workspace. */
    gs_repeated elements = gs_repeated_field(shape, SHAPE_ELEMENT, &r->damaged);
    if (gs_next_item(&elements)) shape = elements.field.bytes;
    uint64_t type = field(r, shape, SHAPE_TYPE).integer;
    if (type < GS_COUNT(types) && types[type])
        PRINT(r, "%s", types[type]);
    else
        PRINT(r, "number_%" PRIu64, type);
    gs_axes dynamic;
    gs_integers_of(shape, SHAPE_IS_DYNAMIC, &dynamic, &r->damaged);
    bool is_dynamic = false;
    for (int i = 0; i < dynamic.count; i++)
        is_dynamic |= dynamic.at[i] != 0;
    print_axes(r, is_dynamic ? "[<=" : "[", shape, SHAPE_SIZES, "]");
    print_axes(r, "{", field(r, shape, SHAPE_LAYOUT).bytes, LAYOUT_ORDER, "}");
}

static void print_operands(reader *r, gs_bytes instruction) {
    gs_axes ids;
    gs_integers_of(instruction, OPERAND_IDS, &ids, &r->damaged);
    for (int i = 0; i < ids.count && i < 2; i++) {
        uint32_t index = gs_find_key(&r->ids, &(uint32_t){(uint32_t)ids.at[i]}, sizeof index);
        if (index == GS_NO_KEY) return;
        print_shape(r, r->shapes[index]);
        PRINT(r, " x, ");
    }
}

static void print_dot(reader *r, gs_bytes instruction) {
    static const char *const lists[] = {", lhs_contracting_dims={", ", rhs_contracting_dims={",
                                        ", lhs_batch_dims={", ", rhs_batch_dims={"};
    static const char *const algorithms[] = {[1] = "any_f8", [2] = "any_f8_fast_accum",
                                             [3] = "f16",    [4] = "f16",
                                             [5] = "bf16",   [6] = "bf16",
                                             [9] = "tf32",   [11] = "f32",
                                             [12] = "f64"};
    for (uint32_t i = 0; i < GS_COUNT(lists); i++)
        print_axes(r, lists[i], field(r, instruction, DOT_AXES).bytes, i + 1, "}");
    uint64_t number = field(r, field(r, instruction, PRECISION).bytes, PRECISION_ALGORITHM).integer;
    const char *name = number < GS_COUNT(algorithms) ? algorithms[number] : NULL;
    if (number) PRINT(r, ", algorithm=dot_%s", name ? name : "any_xn");
}

static void print_convolution(reader *r, gs_bytes instruction) {
    static const struct {
        const char *before, *letters;
        uint32_t lettered[2], spatial;
    } parts[] = {
        {", dim_labels=", "bf", {7, 8}, 11}, {"_", "io", {3, 4}, 6}, {"->", "bf", {9, 10}, 12}};
    gs_bytes axes = field(r, instruction, CONVOLUTION_AXES).bytes;
    for (size_t i = 0; i < GS_COUNT(parts); i++) {
        char labels[GS_MOST_AXES + 1] = "";
        gs_axes spatial;
        gs_integers_of(axes, parts[i].spatial, &spatial, &r->damaged);
        for (int j = 0; j < spatial.count; j++)
            labels[(uint64_t)spatial.at[j] % GS_MOST_AXES] = (char)('0' + j);
        for (int j = 0; j < 2; j++)
            labels[field(r, axes, parts[i].lettered[j]).integer % GS_MOST_AXES] =
                parts[i].letters[j];
        PRINT(r, "%s%s", parts[i].before, labels);
    }
    PRINT(
        r, ", feature_group_count=%" PRIu64 ", batch_group_count=%" PRIu64 ", window={lhs_dilate=",
        field(r, instruction, FEATURE_GROUPS).integer, field(r, instruction, BATCH_GROUPS).integer);
    GS_EACH_FIELD(window, field(r, instruction, WINDOW).bytes, WINDOW_AXIS, &r->damaged) {
        PRINT(r, "%" PRIu64 "x", field(r, window.field.bytes, WINDOW_BASE_DILATION).integer);
    }
    PRINT(r, "}");
}

/* Newer versions keep it in the module, to share it among instructions. */
static gs_bytes config_of(reader *r, gs_bytes instruction) {
    gs_wire_field payload = field(r, instruction, CONFIG_PAYLOAD);
    if (!payload.number) return field(r, instruction, CONFIG).bytes;
    gs_wire_field id = field(r, payload.bytes, PAYLOAD_ID);
    if (!id.number) return field(r, payload.bytes, PAYLOAD_VALUE).bytes;
    GS_EACH_FIELD(payloads, r->module, MODULE_PAYLOAD, &r->damaged) {
        if (id.integer-- == 0) return payloads.field.bytes;
    }
    return (gs_bytes){0};
}

static bool find_product(reader *r, gs_bytes instruction, gs_word opcode, gs_finding *out) {
    if (!gs_may_be_product(opcode)) return false;
    GS_FORMAT(r->line, "x = ");
    print_shape(r, field(r, instruction, SHAPE).bytes);
    print_word(r, " ", field(r, instruction, OPCODE).bytes, "(");
    print_operands(r, instruction);
    print_word(r, "), metadata={op_name=\"",
               field(r, field(r, instruction, METADATA).bytes, METADATA_OP_NAME).bytes, "\"}");
    if (gs_word_is(opcode, "dot")) print_dot(r, instruction);
    if (gs_word_is(opcode, "convolution")) print_convolution(r, instruction);
    print_word(r, ", custom_call_target=\"", field(r, instruction, TARGET).bytes, "\"");
    print_word(r, ", backend_config=", config_of(r, instruction), "");
    gs_instruction parsed;
    r->damaged |= !gs_parse_instruction(r->line, &parsed);
    return !r->damaged && gs_find_in_instruction(&parsed, &(gs_values){0}, out) && gs_is_found(out);
}

static gs_status read_instruction(reader *r, gs_bytes instruction, uint64_t computation) {
    /* The upper half of an id is its computation's, which an operand may leave off. */
    uint32_t id = (uint32_t)field(r, instruction, ID).integer, index = 0;
    GS_TRY(GS_RESERVE(r->shapes, r->shape_capacity, (size_t)r->ids.count + 1, r->err));
    GS_TRY(gs_add_key(&r->ids, &id, sizeof id, &index, r->err));
    r->shapes[index] = field(r, instruction, SHAPE).bytes;

    gs_word opcode = gs_word_of(instruction, OPCODE, &r->damaged);
    placed here = {.computation = computation, .op = gs_word_of(instruction, NAME, &r->damaged)};
    gs_axes called = {0};
    if (gs_word_is(opcode, "fusion")) gs_integers_of(instruction, CALLED_IDS, &called, &r->damaged);
    /* What is called comes first, and only one fusion calls it. */
    for (size_t i = 0; called.count && i < r->count; i++) {
        placed *p = &r->found[i];
        if (p->computation != (uint64_t)called.at[0]) continue;
        p->computation = computation;
        p->op = here.op;
    }
    if (!find_product(r, instruction, opcode, &here.finding)) return GS_OK;
    GS_TRY(GS_RESERVE(r->found, r->found_capacity, r->count + 1, r->err));
    r->found[r->count++] = here;
    return GS_OK;
}

static gs_status read_module(reader *r) {
    GS_EACH_FIELD(computations, r->module, MODULE_COMPUTATION, &r->damaged) {
        uint64_t id = field(r, computations.field.bytes, COMPUTATION_ID).integer;
        gs_keys_free(&r->ids);
        GS_EACH_FIELD(items, computations.field.bytes, COMPUTATION_INSTRUCTION, &r->damaged) {
            GS_TRY(read_instruction(r, items.field.bytes, id));
        }
    }
    return r->damaged ? gs_fail(r->err, GS_INVALID, "its HLO is corrupt") : GS_OK;
}

gs_status gs_find_in_hlo_proto(gs_bytes proto, gs_op_finding_fn *take, void *context,
                               gs_error *err) {
    reader r = {.err = err};
    r.module = field(&r, proto, PROTO_MODULE).bytes;
    gs_status status = read_module(&r);
    for (size_t i = 0; i < r.count && status == GS_OK; i++)
        status = take(context, r.found[i].op, &r.found[i].finding, err);
    gs_keys_free(&r.ids);
    free(r.shapes);
    free(r.found);
    return status;
}
