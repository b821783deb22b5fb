/* The native half of service/Channel.java. It runs inside the JVM. */
#include <jni.h>
#include <unistd.h>

#include "agents/jruby/variable.h"
#include "agents/runtime/channel.h"

JNIEXPORT jboolean Java_proftop_Channel_join(JNIEnv *java, jclass owner);
JNIEXPORT jboolean Java_proftop_Channel_send(JNIEnv *java, jclass owner, jbyteArray record);
JNIEXPORT jboolean Java_proftop_Channel_isGone(JNIEnv *java, jclass owner);
JNIEXPORT jint Java_proftop_Channel_threadId(JNIEnv *java, jclass owner);

static struct pt_channel channel;

jboolean Java_proftop_Channel_join(JNIEnv *java, jclass owner)
{
    return pt_channel_open(&channel, PT_JRUBY_VARIABLE);
}

jboolean Java_proftop_Channel_send(JNIEnv *java, jclass owner, jbyteArray record)
{
    jsize size = (*java)->GetArrayLength(java, record);
    struct pt_channel_draft draft;

    if (!pt_channel_begin(&channel, &(struct pt_channel_message){.size = size}, &draft))
        return false;
    (*java)->GetByteArrayRegion(java, record, 0, size, draft.bytes);
    pt_channel_commit(&draft);
    return true;
}

jboolean Java_proftop_Channel_isGone(JNIEnv *java, jclass owner)
{
    return pt_channel_is_gone(&channel);
}

jint Java_proftop_Channel_threadId(JNIEnv *java, jclass owner)
{
    return gettid();
}
