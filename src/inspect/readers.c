#include "inspect/readers.h"

static const struct reader {
    bool (*starts)(const char *line);
    void (*read)(gs_lines *lines, gs_module *module);
} readers[] = {
    {gs_starts_amdgcn, gs_read_amdgcn}, {gs_starts_hlo, gs_read_hlo},
    {gs_starts_llvm, gs_read_llvm},     {gs_starts_mlir, gs_read_mlir},
    {gs_starts_ptx, gs_read_ptx},       {gs_starts_sass, gs_read_sass},
};

static const struct reader *find_reader(gs_lines *lines) {
    for (const char *line; (line = gs_next_line(lines));) {
        for (size_t i = 0; i < GS_COUNT(readers); i++) {
            if (!readers[i].starts(line)) continue;
            lines->put_back = line;
            return &readers[i];
        }
    }
    return NULL;
}

gs_status gs_read_code(gs_lines *lines, gs_module *module) {
    const struct reader *reader = find_reader(lines);
    if (reader) reader->read(lines, module);
    gs_note_status(module, lines->status);
    gs_end_module(module);
    return module->status;
}
