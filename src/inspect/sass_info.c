#include "inspect/sass_info.h"

enum { OTHER_SECTION, MODULE_INFO, FUNCTION_INFO, SHARED_MEMORY, RESOURCE_USAGE };
enum { OTHER_ATTRIBUTE, REGISTER_COUNT, API_VERSION, ANNOTATIONS };

/* From this CUDA on, ptxas is known to annotate every spill, so no annotation means no spill. */
enum { ANNOTATING_VERSION = 130 };
enum { SPILL_ANNOTATION = 1 };

typedef struct spill {
    uint32_t function, address;
} spill;

static void add_spill(gs_sass_info *info, gs_module *module, int64_t address) {
    spill key = {info->subject->id, (uint32_t)address};
    uint32_t id = 0;
    gs_note_status(module, gs_add_key(&info->spills, &key, sizeof key, &id, module->err));
    info->subject->spills_listed = !info->foreign_annotations;
}

bool gs_is_spill(const gs_sass_info *info, const gs_function *function, int64_t address) {
    spill key = {function->id, (uint32_t)address};
    return gs_find_key(&info->spills, &key, sizeof key) != GS_NO_KEY;
}

/* One whose name begins with '$' lies in its caller's section. */
void gs_note_device_function(gs_sass_info *info, gs_word name) {
    info->has_device_function |= !gs_word_begins(name, "$") && !gs_is_of_runtime(name);
}

static void take_symbol_line(gs_sass_info *info, const char *line) {
    const char *rest = NULL;
    if (gs_after(line, "symbols:") || (gs_after(line, "//---") && strstr(line, " SYMBOLS "))) {
        info->has_symbols = true;
    } else if ((rest = gs_after_word(line, ".type")) && strstr(rest, "@function")) {
        gs_note_device_function(info, gs_word_until(rest, ","));
    } else if (gs_after(line, "STT_FUNC ") && !strstr(line, " STO_ENTRY ")) {
        gs_note_device_function(info, gs_word_until(strrchr(line, ' ') + 1, ""));
    }
}

static void enter_section(gs_sass_info *info, gs_module *module, const char *name) {
    const char *of_info = gs_after(name, ".nv.info.");
    const char *of_shared = gs_after(name, ".nv.shared.");
    const char *owner = of_info ? of_info : of_shared;
    info->section = of_info ? FUNCTION_INFO : of_shared ? SHARED_MEMORY : OTHER_SECTION;
    if (gs_word_is(gs_word_until(name, ","), ".nv.info")) info->section = MODULE_INFO;
    info->subject = owner ? gs_function_named(module, gs_word_until(owner, ",")) : NULL;
    info->attribute = OTHER_ATTRIBUTE;
    info->foreign_annotations = false;
    if (of_shared) info->subject->shared_static_bytes = 0;
}

static void enter_attribute(gs_sass_info *info, const char *name) {
    info->attribute = OTHER_ATTRIBUTE;
    info->bytes_read = 0;
    if (info->section == MODULE_INFO) {
        info->subject = NULL;
        if (strcmp(name, "EIATTR_REGCOUNT") == 0) info->attribute = REGISTER_COUNT;
    } else if (info->section == FUNCTION_INFO) {
        if (strcmp(name, "EIATTR_CUDA_API_VERSION") == 0) info->attribute = API_VERSION;
        if (strcmp(name, "EIATTR_ANNOTATIONS") == 0) info->attribute = ANNOTATIONS;
    }
}

/* The length of another kind of annotation is unknown, so what follows one cannot be read. */
static void give_up_annotations(gs_sass_info *info) {
    info->foreign_annotations = true;
    info->subject->spills_listed = false;
}

/* After two bytes of heading come pairs of words: a kind, and an instruction's address. */
static void take_annotation_byte(gs_sass_info *info, gs_module *module, uint32_t byte) {
    info->word = info->word >> 8 | byte << 24;
    size_t position = ++info->bytes_read;
    if (position % 8 == 6 && info->word != SPILL_ANNOTATION) give_up_annotations(info);
    if (position % 8 == 2 && position > 2) add_spill(info, module, info->word);
}

static void take_values(gs_sass_info *info, gs_module *module, const char *values, int width) {
    const char *name = gs_after(values, "index@(");
    if (name && info->attribute == REGISTER_COUNT)
        info->subject = gs_function_named(module, gs_word_until(name, ")"));
    if (name || !info->subject) return;
    int64_t value = gs_number_at(values);
    if (info->attribute == REGISTER_COUNT && width == 4) info->subject->registers = value;
    if (info->attribute == API_VERSION && width == 4 && value >= ANNOTATING_VERSION)
        info->subject->spills_listed = !info->foreign_annotations;
    for (; info->attribute == ANNOTATIONS && values; values = gs_beyond(values, ","))
        for (int i = 0; i < width; i++)
            take_annotation_byte(info, module, (uint8_t)(gs_number_at(values) >> 8 * i));
}

static void take_nvdisasm_line(gs_sass_info *info, gs_module *module, const char *line) {
    const char *rest = NULL;
    if ((rest = gs_after_word(line, ".section"))) {
        enter_section(info, module, rest);
        info->has_sections |= info->section == FUNCTION_INFO;
    } else if ((rest = gs_after(line, "//----- nvinfo :"))) {
        enter_attribute(info, rest);
    } else if ((rest = gs_after_word(line, ".zero")) && info->section == SHARED_MEMORY) {
        info->subject->shared_static_bytes += gs_max(gs_number_at(rest), 0);
    } else if (gs_after(line, "/*") && (line = gs_beyond(line, "*/"))) {
        if ((rest = gs_after_word(line, ".word"))) take_values(info, module, rest, 4);
        if ((rest = gs_after_word(line, ".byte"))) take_values(info, module, rest, 1);
    }
}

static void take_cuobjdump_line(gs_sass_info *info, gs_module *module, const char *line) {
    const char *rest = NULL;
    if ((rest = gs_after_word(line, "Function"))) {
        info->section = RESOURCE_USAGE;
        info->attribute = OTHER_ATTRIBUTE;
        info->subject = gs_function_named(module, gs_word_until(rest, ":"));
    } else if ((rest = gs_after(line, "REG:")) && info->section == RESOURCE_USAGE) {
        info->subject->registers = gs_number_at(rest);
        info->subject->shared_static_bytes = gs_number_at(gs_beyond(rest, "SHARED:"));
    } else if (gs_after(line, ".nv.info") && !strchr(line, ':')) {
        enter_section(info, module, line);
    } else if ((rest = gs_after(line, "Attribute:"))) {
        enter_attribute(info, rest);
    } else if (info->attribute == ANNOTATIONS && strstr(line, "SpillRefill")) {
        add_spill(info, module, gs_number_at(gs_beyond(line, "Offset :")));
    } else if ((rest = gs_after(line, "Value:")) && info->attribute == API_VERSION) {
        take_values(info, module, rest, 4);
    }
}

void gs_take_sass_info(gs_sass_info *info, gs_module *module, const char *line) {
    take_nvdisasm_line(info, module, line);
    take_cuobjdump_line(info, module, line);
    take_symbol_line(info, line);
}

void gs_sass_info_free(gs_sass_info *info) {
    gs_keys_free(&info->spills);
    *info = (gs_sass_info){0};
}
