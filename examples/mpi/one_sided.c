/* MPI's put, get and fetch-and-add around a ring of ranks, with every value checked. */
#include <mpi.h>
#include <stdio.h>

#define COUNT 16384

static struct {
	long tickets;
	long data[COUNT];
} exposed;
static long source[COUNT], fetched[COUNT];

static void expect(const char *operation, long got, long wanted)
{
	if (got == wanted)
		return;
	fprintf(stderr, "%s gave %ld, not %ld\n", operation, got, wanted);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv)
{
	long one = 1, ticket, sum;
	int rank, ranks, next;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	next = (rank + 1) % ranks;
	for (int i = 0; i < COUNT; i++)
		source[i] = (long)i * ranks + next;
	MPI_Win_create(&exposed, sizeof(exposed), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
		       &window);

	MPI_Win_lock_all(0, window);
	MPI_Put(source, COUNT, MPI_LONG, next, 1, COUNT, MPI_LONG, window);
	MPI_Win_flush(next, window);
	MPI_Get(fetched, COUNT, MPI_LONG, next, 1, COUNT, MPI_LONG, window);
	MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
	MPI_Win_unlock_all(window);
	MPI_Allreduce(&ticket, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	MPI_Win_free(&window);

	expect("fetch-and-add", sum, (long)ranks * (ranks - 1) / 2);
	for (int i = 0; i < COUNT; i++) {
		expect("put", exposed.data[i], (long)i * ranks + rank);
		expect("get", fetched[i], source[i]);
	}
	printf("rank %d of %d: put, get and fetch-and-add are correct\n", rank, ranks);
	MPI_Finalize();
	return 0;
}
