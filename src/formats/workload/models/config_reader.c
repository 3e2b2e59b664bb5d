/* Reads a model from its Hugging Face config. */
#include "formats/workload/models/family.h"
#include "formats/workload/models/quantisation.h"
#include "io/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void note_sparsity(json_t *config, gs_model *model, gs_recording *notes) {
    const char *sparsity = gs_model_sparsity(config);
    if (!sparsity) return;
    gs_record_note(notes,
                   "its weights are %.20s sparse, and replay as dense; sparse kernels move "
                   "fewer bytes and can be faster",
                   sparsity);
    gs_append(model->qualifiers, sizeof model->qualifiers, ", ", "%.20s sparse weights as dense",
              sparsity);
}

static gs_status build_quantised(const char *file, json_t *config,
                                 const gs_architecture *architecture, int dtype, gs_model *model,
                                 gs_recording *notes, gs_error *err) {
    gs_quantisation quantisation = {0};
    gs_status status = gs_read_quantisation(file, config, &quantisation, notes, err);
    if (status == GS_OK) {
        gs_build_model(architecture, dtype, model);
        status = gs_quantise_model(&quantisation, architecture->family->naming, model, notes, err);
    }
    if (quantisation.replayed_as)
        gs_append(model->qualifiers, sizeof model->qualifiers, ", ", "%s",
                  quantisation.replayed_as);
    gs_module_rules_free(&quantisation.rules);
    return status;
}

static gs_status build(const gs_workload_request *request, const char *file, json_t *config,
                       const gs_architecture *architecture, gs_model *model, gs_recording *notes,
                       gs_error *err) {
    int dtype = GS_UNSPECIFIED;
    if (!request->retyped) GS_TRY(gs_read_plain_type(config, &dtype, err));
    if (!request->retyped && !request->quantize)
        return build_quantised(file, config, architecture, dtype, model, notes, err);
    /* --quantize may name the checkpoint's own type. If it does not, that need not be readable. */
    gs_recording unused = {0};
    if (request->quantize &&
        build_quantised(file, config, architecture, dtype, model, &unused, &(gs_error){0}) ==
            GS_OK &&
        !model->qualifiers[0])
        return GS_OK;
    gs_model_free(model);
    *model = (gs_model){0};
    gs_build_model(architecture, dtype, model);
    return GS_OK;
}

gs_status gs_read_model_config(const gs_workload_request *request, const char *file,
                               gs_model *model, gs_recording *notes, gs_error *err) {
    gs_architecture architecture = {0};
    json_t *config = NULL;
    gs_status status = gs_read_json_file(file, &config, err);
    if (status == GS_OK)
        status = gs_read_sizes(config, request->assume_llama, &architecture, notes, err);
    if (status == GS_OK) status = gs_read_layers(gs_text_config(config), &architecture, err);
    if (status == GS_OK) status = build(request, file, config, &architecture, model, notes, err);
    if (status == GS_OK) {
        if (architecture.family == &gs_assumed_llama)
            gs_append(model->qualifiers, sizeof model->qualifiers, ", ", "assumed to be a Llama");
        note_sparsity(config, model, notes);
        if (model->input_tokens)
            gs_record_note(notes, "the convolutions that take in its input are left out");
    }
    free(architecture.layers);
    json_decref(config);
    return status;
}

static gs_status record_config(const gs_workload_request *request, const char *file,
                               gs_recording *out, gs_error *err) {
    gs_model model = {0};
    gs_status status = gs_read_model_config(request, file, &model, out, err);
    if (status == GS_OK)
        status = gs_record_model(request, gs_model_name(file).text, &model, out, err);
    gs_model_free(&model);
    return status;
}

/* A header does not show what attention keeps, but a config of a known family does. */
static void note_caches_of(const char *file, gs_recording *out) {
    gs_model model = {0};
    gs_recording unused = {0};
    const gs_workload_request untyped = {.retyped = true};
    if (gs_read_model_config(&untyped, file, &model, &unused, &(gs_error){0}) == GS_OK)
        gs_note_caches(&model, out);
    gs_model_free(&model);
}

/* The headers have the true types, and need no family. The config stands in where they fall short:
 * while shards are missing, or for a packing or a --tp that they cannot show. */
static gs_status read_folder_with_weights(const gs_workload_request *request, const char *file,
                                          gs_recording *out, gs_error *err) {
    gs_recording of_config = *out;
    gs_error refusal;
    gs_status status = gs_safetensors_reader.read(request, out, err);
    if (status == GS_OK && !out->unsupported && out->gemms.count) {
        gs_record_note(out, "the cases are from the headers of its weights");
        note_caches_of(file, out);
        return GS_OK;
    }
    if (record_config(request, file, &of_config, &refusal) != GS_OK) {
        gs_recording_free(&of_config);
        return status;
    }
    gs_record_note(&of_config,
                   "the cases are from config.json, and not from its weights' headers: %s%s",
                   status == GS_OK && out->unsupported ? "those have " : "",
                   status != GS_OK    ? err->text
                   : out->unsupported ? out->reasons[0].text
                                      : "those list no matrix");
    gs_recording_free(out);
    *out = of_config;
    return GS_OK;
}

static gs_status read_model(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    const gs_file_header folder = {.path = request->path, .is_folder = true, .head = ""};
    char file[PATH_MAX];
    struct stat about;
    if (stat(request->path, &about) != 0 || !S_ISDIR(about.st_mode))
        return record_config(request, request->path, out, err);
    GS_FORMAT(file, "%s/config.json", request->path);
    if (gs_safetensors_reader.recognises(&folder))
        return read_folder_with_weights(request, file, out, err);
    /* The config beside GGUF files is often no more than a model_type. */
    if (gs_gguf_reader.recognises(&folder)) return gs_gguf_reader.read(request, out, err);
    gs_status status = record_config(request, file, out, err);
    if (status != GS_OK) gs_add_context(err, "config.json");
    return status;
}

static bool is_model(const gs_file_header *file_header) {
    char file[PATH_MAX];
    struct stat about;
    GS_FORMAT(file, "%s/config.json", file_header->path);
    if (file_header->is_folder) return stat(file, &about) == 0;
    return file_header->is_json && !strstr(file_header->head, "\"traceEvents\"") &&
           (strstr(file_header->head, "\"model_type\"") ||
            strstr(file_header->head, "\"architectures\""));
}

const gs_workload_reader gs_model_reader = {"model", "a Hugging Face model's layers",
                                            GS_TAKES_MODEL_OPTIONS, is_model, read_model};
