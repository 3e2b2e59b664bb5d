#include "results/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static gs_status cannot_write(const char *path, gs_error *err) {
    return gs_fail(err, GS_IO, "cannot write %.300s: %s", path, strerror(errno));
}

gs_status gs_output_open(gs_output *output, const char *path, gs_error *err) {
    output->format = gs_has_extension(path, "csv") ? GS_CSV : GS_JSONL;
    struct stat file;
    output->created = lstat(path, &file) != 0;
    output->descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (output->descriptor < 0) return cannot_write(path, err);
    output->path = path;
    output->is_regular = fstat(output->descriptor, &file) == 0 && S_ISREG(file.st_mode);
    /* Some network file systems have no locks; that is no reason to refuse them. */
    if (!output->is_regular || flock(output->descriptor, LOCK_EX | LOCK_NB) == 0 ||
        errno != EWOULDBLOCK)
        return GS_OK;
    output->created = false;
    return gs_fail(err, GS_INVALID, "%.300s is named twice, or another run is writing it", path);
}

static gs_status append(gs_output *output, const char *text, size_t length, gs_error *err) {
    for (size_t done = 0; done < length;) {
        ssize_t written = write(output->descriptor, text + done, length - done);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) {
            cannot_write(output->path, err);
            if (done > 0 && ftruncate(output->descriptor, output->size) != 0)
                gs_append(err->text, sizeof err->text, "; ", "its last line is torn");
            return GS_IO;
        }
        done += (size_t)written;
    }
    output->size += (int64_t)length;
    return GS_OK;
}

/* A row, or with NULL the header. */
static gs_status append_line(gs_output *output, const json_t *row, gs_error *err) {
    char *text = NULL;
    size_t length = 0;
    FILE *line = open_memstream(&text, &length);
    if (!line) return gs_out_of_memory(err);
    if (row)
        gs_write_row(line, output->format, output->columns, row);
    else
        gs_write_header(line, output->format, output->columns);
    gs_status status =
        fclose(line) == 0 ? append(output, text, length, err) : gs_out_of_memory(err);
    free(text);
    return status;
}

static gs_status cut_to(gs_output *output, int64_t size, gs_error *err) {
    output->size = size;
    output->created = false;
    if (output->is_regular && ftruncate(output->descriptor, size) != 0)
        return cannot_write(output->path, err);
    return GS_OK;
}

gs_status gs_output_begin_with(gs_output *output, json_t *columns, gs_error *err) {
    GS_TRY(cut_to(output, 0, err));
    output->columns = json_incref(columns);
    return append_line(output, NULL, err);
}

gs_status gs_output_begin(gs_output *output, const gs_file_end *end, gs_error *err) {
    GS_TRY(cut_to(output, end ? end->whole_bytes : 0, err));
    if (end && end->needs_newline) GS_TRY(append(output, "\n", 1, err));
    /* New rows follow the header that is there, whichever version wrote it. */
    bool has_header = end && end->columns;
    output->columns = has_header ? json_incref(end->columns) : gs_result_column_names();
    return has_header ? GS_OK : append_line(output, NULL, err);
}

gs_status gs_output_write(gs_output *output, const json_t *row, gs_error *err) {
    return append_line(output, row, err);
}

gs_status gs_output_replace(gs_output *output, const char *text, size_t length, gs_error *err) {
    GS_TRY(cut_to(output, 0, err));
    return append(output, text, length, err);
}

gs_status gs_output_sync(gs_output *output, gs_error *err) {
    if (output->is_regular && fdatasync(output->descriptor) != 0)
        return cannot_write(output->path, err);
    return GS_OK;
}

void gs_output_close(gs_output *output) {
    if (!output->path) return;
    if (output->created) unlink(output->path);
    close(output->descriptor);
    json_decref(output->columns);
    *output = (gs_output){0};
}
