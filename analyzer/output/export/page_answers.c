#include "analyzer/output/export/page_answers.h"

#include "analyzer/output/export/page_json.h"

static json_t *text_of(const json_t *value)
{
    return page_text(json_string_value(value) ?: "");
}

static json_t *list_of(const json_t *array, json_t *(*element)(const json_t *value))
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(array); i++)
        json_array_append_new(list, element(json_array_get(array, i)));
    return list;
}

static json_t *cause_of(const json_t *cause)
{
    return json_pack("{so so}", "text", text_of(json_object_get(cause, "text")), "path",
                     list_of(json_object_get(cause, "path"), text_of));
}

json_t *page_answer(const struct profile_answer *answer)
{
    json_t *stored = json_loads(answer->json, 0, NULL), *json = json_null();
    if (json_is_object(stored))
        json = json_pack("{so so so so}", "name", page_text(answer->function), "summary",
                         text_of(json_object_get(stored, "summary")), "causes",
                         list_of(json_object_get(stored, "causes"), cause_of), "notes",
                         list_of(json_object_get(stored, "notes"), text_of));
    json_decref(stored);
    return json;
}
