# Embeds the files of the timeline's page.
set(header target/timeline/page_files.h)
set(prefix page)
include("${CMAKE_CURRENT_LIST_DIR}/embed_files.cmake")
