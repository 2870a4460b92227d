# Writes the constructed files beside it, with R 4.5, haven and bit64.
table <- data.frame(
  id = c("Müller", "Café", "Ørn"), x = c(1.5, -2.25, NA), n = c(2L, NA, 4L),
  day = as.Date(c("2024-01-02", NA, "2024-03-04")),
  at = as.POSIXct(c("2024-01-13 00:00", "2024-01-13 14:30", NA), tz = "Europe/Berlin")
)
saveRDS(table, "table.rds")
save(table, file = "table.RData")
haven::write_dta(table, "table.dta")
haven::write_xpt(table, "table.xpt")
haven::write_sas(table, "table.sas7bdat")

classes <- tibble::tibble(
  arm = factor(c("low", "high", NA), c("low", "high")), z = scale(1:3),
  long = bit64::as.integer64(c("1234567890123456789", "1234567890123456788", NA)),
  item = haven::labelled_spss(c(1, 2, 99), c(agree = 1), na_values = 99)
)
ties <- matrix(c(0, 1, 2, 0), 2, dimnames = list(c("a", "b"), c("a", "b")))
save(classes, ties, file = "several.RData")
