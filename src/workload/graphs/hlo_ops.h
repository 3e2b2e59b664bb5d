/* One instruction of HLO text, and the GEMM that it may be. */
#pragma once

#include "workload/graphs/values.h"

/* "ROOT %name = shape opcode(operands), attributes" */
typedef struct gs_instruction {
    bool is_root;
    gs_word name, opcode;
    const char *shape, *operands, *attributes;
} gs_instruction;

bool gs_parse_instruction(const char *line, gs_instruction *out);

/* Without its %. */
gs_word gs_hlo_name(const char *text);

/* What follows "key=", or NULL. */
const char *gs_hlo_attribute(const gs_instruction *instruction, const char *key);

/* The value of "key" in JSON that may be quoted and escaped, or NULL. */
const char *gs_config_member(const gs_instruction *instruction, const char *key);

/* XLA puts a comment with the index before every fifth item of a list. */
const char *gs_skip_hlo_comment(const char *text);

/* Takes the operand at *cursor, with the shape written before it if there is one. */
bool gs_next_operand(const char **cursor, const gs_values *values, gs_value *out);

bool gs_may_be_product(gs_word opcode);

/* Whether an op's path says that the framework wrote a convolution, not a dot. */
bool gs_names_convolution(gs_word op_name);

/* False for an instruction that is no product. */
bool gs_find_in_instruction(const gs_instruction *instruction, const gs_values *values,
                            gs_finding *out);
