/* The files of the folder `page`, which the build embeds under these names. */
#ifndef PLAIT_TARGET_TIMELINE_PAGE_FILES_H
#define PLAIT_TARGET_TIMELINE_PAGE_FILES_H

extern const char page_body_html[], page_style_css[], page_model_js[], page_draw_js[], page_controls_js[];

#endif
