/* What the shim needs to know of a framework's Python package. */
#ifndef SHIM_SITES_PYTHON_FRAMEWORK_H
#define SHIM_SITES_PYTHON_FRAMEWORK_H

enum { FRAMEWORKS_MAX = 4 };

/* The strings last for ever. */
struct python_framework {
    const char *package_file; /* any file directly in its package's folder; may be NULL */
    const char *module_home, *module_class; /* "torch.nn.modules.module" and "Module" */
    const char *children;                   /* the attribute that holds a module's children */
    void (*on_return)(void); /* told as each call from Python gets the GIL back; may be NULL */
};

#endif
