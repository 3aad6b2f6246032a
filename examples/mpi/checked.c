/* Point-to-point, all-reduce and all-to-all, with every received value checked. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, ranks;

/* Differs for each sender, receiver and position, so that misplaced data shows. */
static int value(int from, int to, int index)
{
	return index * 1021 + from * 31 + to;
}

static void fill(int *data, int count, int to)
{
	for (int i = 0; i < count; i++)
		data[i] = value(rank, to, i);
}

static void expect(const char *operation, int index, int got, int wanted)
{
	if (got == wanted)
		return;
	fprintf(stderr, "rank %d: %s: element %d is %d, not %d\n", rank, operation, index, got,
		wanted);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static void point_to_point(int *out, int *in, int count)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;

	fill(out, count, next);
	MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	for (int i = 0; i < count; i++)
		expect("point-to-point", i, in[i], value(previous, rank, i));
}

static void all_reduce(int *out, int *in, int count)
{
	fill(out, count, 0);
	MPI_Allreduce(out, in, count, MPI_INT, MPI_BXOR, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++) {
		int wanted = 0;

		for (int from = 0; from < ranks; from++)
			wanted ^= value(from, 0, i);
		expect("all-reduce", i, in[i], wanted);
	}
}

static void all_to_all(int *out, int *in, int count)
{
	for (int to = 0; to < ranks; to++)
		fill(out + to * count, count, to);
	MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
	for (int i = 0; i < ranks * count; i++)
		expect("all-to-all", i, in[i], value(i / count, rank, i % count));
}

int main(int argc, char **argv)
{
	/* From one packet up to 1 MiB, where MPI has moved on to RDMA reads or writes. */
	enum {
		MOST = 1 << 18,
		STEP = 64
	};
	int *out, *in;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	out = calloc(2 * (size_t)ranks * MOST, sizeof(*out));
	if (!out)
		return MPI_Abort(MPI_COMM_WORLD, 1);
	in = out + ranks * MOST;

	for (int count = 1; count <= MOST; count *= STEP) {
		point_to_point(out, in, count);
		all_reduce(out, in, count);
		all_to_all(out, in, count);
	}
	printf("rank %d of %d: point-to-point, all-reduce and all-to-all are correct\n", rank,
	       ranks);
	MPI_Finalize();
	free(out);
	return 0;
}
