/* XRC: domains, SRQs, and the QPs that the provider will not create. */
#pragma once

#include "verbs/extensions.h"

void install_xrc_verbs(const struct extension_site *site);
struct ibv_qp *verbs_create_xrc_qp(const struct installation *provider,
				   struct ibv_qp_init_attr_ex *attr);
