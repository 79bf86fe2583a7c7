levin_doc_snippets(doc_snippets ${PROJECT_SOURCE_DIR})
