/*
 * A job is what one supervised `uroce run` started. A run inside another is part of the outer job
 * too, so a job's id begins with its parent's, and has zeros after its own field.
 */
#pragma once

#include "base/util.h"

#define JOB_NESTED_BITS 14
#define JOB_NESTINGS 3

/* The bits after the job's own field. */
static inline unsigned int job_free_bits(uint64_t job)
{
	return min_u64(__builtin_ctzll(job) / JOB_NESTED_BITS, JOB_NESTINGS) * JOB_NESTED_BITS;
}

/* Whether `inner` is that job, or nested in it. 0 is no job. */
static inline bool job_contains(uint64_t job, uint64_t inner)
{
	return job && !((job ^ inner) >> job_free_bits(job));
}

/* `number` differs for each job. One that is nested too deeply shares its parent's id. */
static inline uint64_t job_id(uint64_t parent, uint32_t number)
{
	unsigned int field_end = parent ? job_free_bits(parent) : 64;
	unsigned int width = parent ? JOB_NESTED_BITS : 64 - JOB_NESTINGS * JOB_NESTED_BITS;

	if (!field_end)
		return parent;
	return parent | (number % ((1ULL << width) - 1) + 1) << (field_end - width);
}
