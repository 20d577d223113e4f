/* The standard library: the files of lib/, which the build embeds in the binary. */
#ifndef PLAIT_FRONT_LANGUAGE_LIBRARY_H
#define PLAIT_FRONT_LANGUAGE_LIBRARY_H

typedef struct {
    const char *name; /* without folder and extension */
    const char *text;
} LibraryFile;

extern const LibraryFile library_files[]; /* ends with a NULL name */

#endif
