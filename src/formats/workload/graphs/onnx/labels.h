/* Labels from the scopes of ONNX nodes, as short as still tells the layers apart. */
#pragma once

#include "formats/workload/graphs/finding.h"

/* Sets the label to the whole path: "model.layers.mlp.up" from "/model/layers.3/mlp/up". Only the
 * innermost scope keeps its number. Leaves the label as it is if the path names no scope. */
void gs_set_path_label(gs_finding *finding, gs_word path);

/* Cuts each path to its last scopes, of which it keeps enough to differ from every other path. A
 * number stays only where it tells different weights apart, as in an nn.Sequential. */
void gs_shorten_labels(gs_recording *recording);
