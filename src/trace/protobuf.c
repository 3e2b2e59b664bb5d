#include "trace/protobuf.h"

#include <string.h>

gs_message gs_open_message(gs_bytes bytes, const char *layout) {
    return (gs_message){
        .stream = pb_istream_from_buffer(bytes.data, bytes.size), .bytes = bytes, .layout = layout};
}

static bool fits_layout(const char *layout, uint32_t number, pb_wire_type_t type) {
    if (number == 0) return false;
    if (number > strlen(layout) || layout[number - 1] == '.') return true;
    char letter = layout[number - 1];
    return type == (letter == 'i' ? PB_WT_VARINT : letter == 'd' ? PB_WT_64BIT : PB_WT_STRING);
}

static bool read_value(gs_message *message, pb_wire_type_t type, gs_wire_field *field) {
    pb_istream_t *stream = &message->stream;
    if (type == PB_WT_VARINT) return pb_decode_varint(stream, &field->integer);
    if (type == PB_WT_64BIT) return pb_decode_fixed64(stream, &field->real);
    if (type == PB_WT_32BIT) {
        float single = 0;
        bool is_whole = pb_decode_fixed32(stream, &single);
        field->real = single;
        return is_whole;
    }
    if (type != PB_WT_STRING) return false;
    uint64_t size = 0;
    if (!pb_decode_varint(stream, &size) || size > stream->bytes_left) return false;
    field->bytes = (gs_bytes){message->bytes.data + message->bytes.size - stream->bytes_left, size};
    return pb_read(stream, NULL, size);
}

bool gs_next_field(gs_message *message, gs_wire_field *field) {
    *field = (gs_wire_field){0};
    if (message->stream.bytes_left == 0) return false;
    message->offset = message->bytes.size - message->stream.bytes_left;
    pb_wire_type_t type = PB_WT_VARINT;
    bool at_end = false;
    if (!pb_decode_tag(&message->stream, &type, &field->number, &at_end) ||
        !fits_layout(message->layout, field->number, type))
        message->damage = "a field that does not belong";
    else if (!read_value(message, type, field))
        message->damage = "a field that is cut short";
    return !message->damage;
}
