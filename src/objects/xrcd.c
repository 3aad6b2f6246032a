#include "objects/xrcd.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/random.h"

/* What tells other processes that the domain is open here. */
static uint64_t mark_of(const struct xrc_domain *domain)
{
	return mix_bits(mix_bits(mix_bits(domain->device) ^ domain->file_device) ^ domain->inode);
}

static struct xrc_domain *find_domain(struct process *process, const struct xrc_domain *wanted)
{
	list_for_each(domain, &process->xrc_domains, struct xrc_domain, node)
		if (domain->device == wanted->device && domain->inode == wanted->inode &&
		    domain->file_device == wanted->file_device)
			return domain;
	return NULL;
}

static int check_flags(const struct context *context, bool exists, int flags)
{
	if (!exists && !(flags & O_CREAT))
		return refuse(EAGAIN, "%s: that file has no XRC domain yet; pass O_CREAT",
			      context->device->name);
	if (exists && flags & O_EXCL)
		return refuse(EINVAL, "%s: that file has an XRC domain already; leave out O_EXCL",
			      context->device->name);
	return 0;
}

/* Closing a duplicate would drop the program's record locks on the file; this kind does not. */
static int hold_inode(int fd)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	return fd_own(open(path, O_PATH | O_CLOEXEC));
}

static struct xrc_domain *create_domain(struct process *process, const struct xrc_domain *identity,
					int fd)
{
	struct xrc_domain *domain = malloc(sizeof(*domain));

	if (!domain)
		return NULL;
	*domain = *identity;
	list_init(&domain->srqs);
	list_init(&domain->targets);
	if (fd >= 0) {
		domain->file = hold_inode(fd);
		list_append(&process->xrc_domains, &domain->node);
		lease_set_mark(process->client.lease, mark_of(domain), true);
	}
	return domain;
}

static int get_domain(struct context *context, int fd, int flags, struct xrc_domain **domain)
{
	struct xrc_domain identity = { .device = context->device_index, .file = -1 };
	struct process *process = context->process;
	struct stat status;

	*domain = NULL;
	if (fd != -1) {
		int error;

		if (fstat(fd, &status))
			return refuse(EBADF,
				      "%s: an XRC domain needs an open descriptor or -1, not %d",
				      context->device->name, fd);
		identity.file_device = status.st_dev;
		identity.inode = status.st_ino;
		*domain = find_domain(process, &identity);
		error = check_flags(context,
				    *domain || lease_others_have_mark(process->client.lease,
								      mark_of(&identity)),
				    flags);
		if (error)
			return error;
	}
	if (!*domain)
		*domain = create_domain(process, &identity, fd);
	return *domain ? 0 : -ENOMEM;
}

int xrcd_open(struct context *context, int fd, int flags, struct xrcd_object **result)
{
	struct xrcd_object *xrcd;
	int error = object_create(context, NULL, (struct claim){ .resource = RESOURCE_XRCD },
				  sizeof(*xrcd), (void **)&xrcd);

	if (error)
		return error;
	error = get_domain(context, fd, flags, &xrcd->domain);
	if (error) {
		object_free(&xrcd->object);
		return error;
	}
	xrcd->domain->openings++;
	object_publish(&xrcd->object);
	*result = xrcd;
	return 0;
}

void xrcd_release(struct xrcd_object *xrcd)
{
	struct xrc_domain *domain = xrcd->domain;

	if (--domain->openings)
		return;
	if (list_linked(&domain->node))
		lease_set_mark(xrcd->object.context->process->client.lease, mark_of(domain), false);
	list_remove(&domain->node);
	fd_release(&domain->file);
	free(domain);
}
