/* Names the channel, in the environment of a launched JRuby. */
#pragma once

#define PT_JRUBY_VARIABLE "PROF_TOP_JRUBY"
