module github.com/scrub/scrub/tools

go 1.26.0
