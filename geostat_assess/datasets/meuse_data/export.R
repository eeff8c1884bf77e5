# Writes the Meuse data of the sp package as plain tables. Run export.py, which calls this.
library(sp)
data(meuse, meuse.grid, meuse.area)
folder <- commandArgs(trailingOnly = TRUE)[1]
save_table <- function(table, name) {
  write.csv(table, file.path(folder, name), row.names = FALSE, quote = FALSE, na = "")
}
save_table(meuse, "samples.csv")
save_table(meuse.grid, "grid.csv")
save_table(meuse.area, "area.csv")
