# Answers Python's requests, one at a time, until Python closes the pipe. Only base R is used.
local({
  # Below base, so that no name in the user's workspace can mask one that the bridge uses.
  bridge <- new.env(parent = .BaseNamespaceEnv)
  for (part in c("serving", "watching", "reaching", "values", "methods", "simdesign", "results")) {
    file <- file.path(Sys.getenv("METHODSIM_R"), paste0(part, ".R"))
    if (file.exists(file)) eval(parse(file, keep.source = FALSE), bridge)
  }
  bridge$serve()
})
