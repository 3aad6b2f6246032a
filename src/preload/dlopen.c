/*
 * dlopen() searches by the run path of whoever calls it, which it learns from its return address.
 * So these wrappers must end in a jump, and CMake builds this file with options that ensure it.
 */
#include <dlfcn.h>

#include "base/log.h"
#include "preload/deepbind.h"
#include "preload/rdma_core.h"
#include "preload/wrap.h"

WRAP(void *, dlopen, (const char *file, int flags))
{
	if (flags & RTLD_DEEPBIND)
		deepbind_prepare();
	if (file && !(flags & RTLD_NOLOAD))
		rdma_core_prepare_for_dlsym(file, flags, __builtin_return_address(0), NEXT(dlopen));
	return NEXT(dlopen)(file, flags);
}

WRAP(void *, dlmopen, (Lmid_t namespace, const char *file, int flags))
{
	if (namespace == LM_ID_BASE && flags & RTLD_DEEPBIND)
		deepbind_prepare();
	if (namespace != LM_ID_BASE && file &&
	    (strstr(file, "libibverbs") || strstr(file, "librdmacm")))
		log_error(
			"dlmopen() gives %s a libc of its own, where it finds no device; use dlopen()",
			file);
	return NEXT(dlmopen)(namespace, file, flags);
}
