/* Another name for <rdma/winverbs.h>. */
#include "rdma/winverbs.h"
