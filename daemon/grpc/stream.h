/* One HTTP/2 stream: a gRPC call, from its headers through its messages to its status. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "net/server.h"

struct grpc_stream;

/* What the streams of a connection share. */
struct grpc_channel {
    const struct endpoint *endpoint;
    nghttp2_session *session;
    struct sockaddr_storage peer;
    struct list streams;
    bool draining; /* open-ended calls end once they have answered what has arrived */
    void (*wake)(struct grpc_channel *channel); /* there are frames to send */
};

/* What nghttp2 reports. Nothing else may be called after `closed`. */
struct grpc_stream *grpc_stream_new(struct grpc_channel *channel, int32_t id);
void grpc_stream_header(struct grpc_stream *stream, nghttp2_rcbuf *name, nghttp2_rcbuf *value);
void grpc_stream_data(struct grpc_stream *stream, const uint8_t *bytes, size_t size);
void grpc_stream_frame_received(struct grpc_stream *stream, const nghttp2_frame *frame);
void grpc_stream_frame_sent(struct grpc_stream *stream, const nghttp2_frame *frame);
void grpc_stream_closed(struct grpc_stream *stream);

/* Ends the calls that are past their deadline, have stalled, or stand in the way of a drain. */
void grpc_channel_check(struct grpc_channel *channel);

enum net_stake grpc_channel_stake(const struct grpc_channel *channel);

/* Closes all its streams, before the session is deleted. */
void grpc_channel_close(struct grpc_channel *channel);
