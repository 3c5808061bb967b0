# Writes what an R script opens, lists and starts to its step's journal. R's own profile sources this.
if (dir.exists(dirname(Sys.getenv("EVIDENCE_JOURNAL")))) local({
    journal <- Sys.getenv("EVIDENCE_JOURNAL")
    own <- paste0(c(dirname(journal), R.home(), .libPaths()), "/")
    open_file <- file
    noted <- new.env()

    note <- function(sort, texts) {
        if (!is.character(texts)) return()
        texts <- texts[!is.na(texts) & nzchar(texts)]
        if (sort != "started") {
            texts <- texts[!grepl("^~|://", texts, useBytes = TRUE)]
            relative <- !startsWith(texts, "/")
            texts[relative] <- paste0(getwd(), "/", texts[relative])
            is_own <- Reduce(`|`, lapply(own, startsWith, x = paste0(texts, "/")))
            texts <- texts[!is_own | grepl("/..", texts, fixed = TRUE, useBytes = TRUE)]
        }
        for (text in texts) {
            entry <- paste(sort, text)
            if (nchar(entry, "bytes") < 10000) {  # the longest name that an environment takes
                if (!is.null(noted[[entry]])) next
                noted[[entry]] <- TRUE
            }
            connection <- open_file(journal, "ab")
            writeBin(entry, connection)
            close(connection)
        }
    }

    # By name, so that a saved object which holds one of these functions holds no path, and works elsewhere.
    assign(".evidence_note", note, .AutoloadEnv)
    noting <- quote(get0(".evidence_note", .AutoloadEnv, ifnotfound = list))

    listen <- function(names, sort, argument) for (name in names) {
        original <- get(name, baseenv())
        body(original) <- call("{", as.call(list(noting, sort, argument)), body(original))
        is_locked <- bindingIsLocked(name, baseenv())
        unlockBinding(name, baseenv())
        assign(name, original, baseenv())
        if (is_locked) lockBinding(name, baseenv())
    }

    # Readers that are written in C, such as readr's and data.table's, first check or expand their path.
    listen(c("file", "gzfile", "bzfile", "xzfile", "unz"), "touched", quote(description))
    listen(c("file.exists", "file.info"), "touched", quote(c(...)))
    listen(c("normalizePath", "path.expand"), "touched", quote(path))
    listen(c("list.files", "dir"), "listed", quote(path))
    listen("Sys.glob", "listed", quote(dirname(paths)))
    listen(c("system", "system2"), "started", quote(command))
    listen("pipe", "started", quote(description))
})
