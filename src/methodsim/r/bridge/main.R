# Answers Python's requests, one at a time, until Python closes the pipe. Only base R is used.
local({
  # Below base, so that no name in the user's workspace can mask one that the bridge uses.
  bridge <- new.env(parent = .BaseNamespaceEnv)
  files <- list.files(Sys.getenv("METHODSIM_R"), "[.]R$", full.names = TRUE)
  for (file in files[basename(files) != "main.R"]) eval(parse(file, keep.source = FALSE), bridge)
  bridge$serve()
})
