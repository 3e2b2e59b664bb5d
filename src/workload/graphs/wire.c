#include "workload/graphs/wire.h"

gs_repeated gs_repeated_field(gs_bytes message, uint32_t number, bool *damaged) {
    return (gs_repeated){
        .message = gs_open_message(message, ""), .number = number, .damaged = damaged};
}

bool gs_next_item(gs_repeated *items) {
    while (gs_next_field(&items->message, &items->field))
        if (items->field.number == items->number) return true;
    *items->damaged |= items->message.damage != NULL;
    return false;
}

gs_wire_field gs_field_of(gs_bytes message, uint32_t number, bool *damaged) {
    gs_wire_field last = {0};
    GS_EACH_FIELD(items, message, number, damaged) {
        last = items.field;
    }
    return last;
}

bool gs_integers_of(gs_bytes message, uint32_t number, gs_axes *out, bool *damaged) {
    out->count = 0;
    GS_EACH_FIELD(items, message, number, damaged) {
        gs_bytes packed = items.field.bytes;
        if (!packed.data && !gs_push_axis(out, (int64_t)items.field.integer)) return false;
        for (pb_istream_t stream = pb_istream_from_buffer(packed.data, packed.size);
             stream.bytes_left > 0;) {
            uint64_t value = 0;
            *damaged |= !pb_decode_varint(&stream, &value);
            if (*damaged || !gs_push_axis(out, (int64_t)value)) return false;
        }
    }
    return true;
}

gs_word gs_word_of(gs_bytes message, uint32_t number, bool *damaged) {
    return gs_as_word(gs_field_of(message, number, damaged).bytes);
}
