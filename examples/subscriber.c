/* Print every stored detection of a node, once and in order.
 *
 *     cc subscriber.c -o subscriber -lzmq -ljansson
 *     ./subscriber [ENDPOINT REPLAY_ENDPOINT]
 *
 * This is the simplest client that loses nothing: the first socket is only its cue to ask the
 * second for whatever lies beyond its place.
 */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

static void *context;
static json_t *place;   /* the next request, which says how far we have got */
static json_t *highest; /* the highest seq seen under each journal id */

static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

static json_int_t integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void *open_socket(int type, const char *endpoint, int timeout_ms)
{
    int linger_ms = 0;
    void *socket = zmq_socket(context, type);
    zmq_setsockopt(socket, ZMQ_LINGER, &linger_ms, sizeof linger_ms);
    zmq_setsockopt(socket, ZMQ_RCVTIMEO, &timeout_ms, sizeof timeout_ms);
    zmq_connect(socket, endpoint);
    return socket;
}

static void take(const json_t *message)
{
    json_int_t seq = integer(message, "seq");
    if (seq <= integer(highest, text(message, "journal")))
        return;
    json_object_set_new(highest, text(message, "journal"), json_integer(seq));
    if (strcmp(text(message, "type"), "detection") == 0)
        printf("%lld %s %s %s %s %.2f\n", (long long)seq, text(message, "origin"),
               text(message, "start"), text(message, "species"), text(message, "call"),
               json_number_value(json_object_get(message, "score")));
}

static void take_lines(const char *line, size_t size)
{
    for (const char *end = line + size; line < end;) {
        const char *newline = memchr(line, '\n', end - line);
        size_t length = (newline ? newline : end) - line;
        json_t *message = json_loadb(line, length, 0, NULL);
        take(message);
        json_decref(message);
        line += length + 1;
    }
}

/* Returns whether there is another page. After a failure, the next cue tries again. */
static int fetch_page(void *replay)
{
    char *request = json_dumps(place, JSON_COMPACT);
    zmq_send(replay, request, strlen(request), 0);
    free(request);

    zmq_msg_t frame;
    zmq_msg_init(&frame);
    json_t *page = NULL;
    if (zmq_msg_recv(&frame, replay, 0) >= 0)
        page = json_loadb(zmq_msg_data(&frame), zmq_msg_size(&frame), 0, NULL);
    if (page && zmq_msg_more(&frame) && zmq_msg_recv(&frame, replay, 0) >= 0) {
        if (integer(page, "pruned") || json_is_false(json_object_get(page, "known")))
            fputs("some messages are lost\n", stderr);
        take_lines(zmq_msg_data(&frame), zmq_msg_size(&frame));
        json_object_set(place, "journal", json_object_get(page, "journal"));
        json_object_set(place, "since", json_object_get(page, "seq"));
    }
    int more = json_is_true(json_object_get(page, "more"));
    json_decref(page);
    zmq_msg_close(&frame);
    return more;
}

static void catch_up(const char *endpoint)
{
    void *replay = open_socket(ZMQ_REQ, endpoint, 5000);
    while (fetch_page(replay))
        continue;
    zmq_close(replay);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 1 && argc != 3) {
        fputs("usage: subscriber [ENDPOINT REPLAY_ENDPOINT]\n", stderr);
        return 2;
    }
    const char *endpoint = argc > 2 ? argv[1] : "tcp://127.0.0.1:5556";
    const char *replay_endpoint = argc > 2 ? argv[2] : "tcp://127.0.0.1:5557";
    context = zmq_ctx_new();
    place = json_pack("{s:s, s:i}", "request", "replay", "since", 0);
    highest = json_object();
    for (;;) {
        char cue;
        void *live = open_socket(ZMQ_SUB, endpoint, 12000);
        zmq_setsockopt(live, ZMQ_SUBSCRIBE, "detection", strlen("detection"));
        zmq_setsockopt(live, ZMQ_SUBSCRIBE, "status", strlen("status"));
        do {
            while (zmq_recv(live, &cue, 1, ZMQ_DONTWAIT) >= 0)
                continue;
            catch_up(replay_endpoint);
        } while (zmq_recv(live, &cue, 1, 0) >= 0);
        fputs("the node is quiet, so what it hears is unknown\n", stderr);
        zmq_close(live);
    }
}
