#include "shim/paddle/script.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/elf_imports.h"
#include "shim/libraries.h"
#include "shim/paddle/abi.h"
#include "shim/sites/frames.h"
#include "shim/sites/python.h"
#include "shim/sites/samples.h"
#include "shim/steps.h"

enum { OPTIMIZER_DEPTH_MAX = 24 }; /* in frames, from an op up to the optimizer's own code */

static void (*set_has_grad)(void *tracer, bool has_grad);
static void *(*save_thread)(void);
static const py_object *python_false;

/* Nothing in C++ marks a step, but it runs under no_grad. So the frames are read once for each such
 * region, and only between a backward pass and the end of the updates. */
static __attribute__((noinline)) void judge_region(void) {
    paddle_thread.is_judged = true;
    if ((!paddle_thread.is_in_optimizer && !steps_is_update_due()) ||
        python_state() != PYTHON_RUNNING)
        return;
    KEEP_ERRNO;
    struct python_pause pause;
    python_enter(&pause);
    paddle_thread.is_in_optimizer = frames_are_inside("/paddle/optimizer/", OPTIMIZER_DEPTH_MAX);
    python_leave(&pause);
}

static void on_set_has_grad(void *tracer, bool has_grad) {
    paddle_thread.lacks_gradients = !has_grad;
    paddle_thread.is_judged = false;
    set_has_grad(tracer, has_grad);
}

/* Each op that Python calls lets go of the GIL first. */
static void *on_save_thread(void) {
    paddle_thread.is_calling = true;
    if (RARELY(paddle_thread.lacks_gradients & !paddle_thread.is_judged))
        judge_region();
    return save_thread();
}

/* amp_guard keeps a copy of its arguments in this global for as long as its region lasts. */
enum amp_request script_amp_request(void) {
    struct python_pause pause;
    python_enter(&pause);
    py_object *arguments =
        python_own_attribute(python_imported("paddle.amp.auto_cast"), "_g_amp_state_");
    const py_object *enable = python_dict_get(arguments, "enable");
    const char *level = python_text(python_dict_get(arguments, "level"));
    bool is_off = enable == python_false || text_ends_with(level, "0");
    python_leave(&pause);
    return !enable ? AMP_NOT_ASKED : is_off ? AMP_ASKED_OFF : AMP_ASKED_ON;
}

bool script_layer_is_undecorated(void) {
    struct python_pause pause;
    python_enter(&pause);
    py_object *layer = frames_find_self("/paddle/nn/layer/layers.py");
    bool may_be_cast = python_is_true(python_own_attribute(layer, LAYER_MAY_BE_CAST)) ||
                       python_is_true(python_own_attribute(layer, LAYER_MAY_BE_CAST_IN_2_6));
    bool is_undecorated =
        may_be_cast &&
        strcmp(python_text(python_own_attribute(layer, LAYER_DTYPE)), "float32") == 0;
    python_leave(&pause);
    return is_undecorated;
}

void script_start(const char *library_path, void (*on_return)(void)) {
    static struct redirect redirects[] = {
        {WRAP(SYMBOL_SET_HAS_GRAD, on_set_has_grad, set_has_grad)},
        {"PyEval_SaveThread", .replacement = (any_function *)on_save_thread},
        {0},
    };
    /* The library is in a folder of the package. */
    static char package_file[PATH_MAX];
    int length = (int)(text_file_name(library_path) - library_path) - (int)strlen("base/");
    snprintf(package_file, sizeof package_file, "%.*s__init__.py", length, library_path);
    samples_prepare(library_path,
                    &(struct python_framework){.package_file = package_file,
                                               .module_home = "paddle.nn.layer.layers",
                                               .module_class = "Layer",
                                               .children = "_sub_layers",
                                               .on_return = on_return});
    python_false = library_global("_Py_FalseStruct");
    if (library_bind((void *)&save_thread, library_global("PyEval_SaveThread")))
        imports_redirect(library_path, library_path, redirects);
}
