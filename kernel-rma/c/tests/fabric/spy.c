/* Stands in for libfabric.so.1. It passes every call on to the real library, which REAL names, and
 * counts some. SPY_PROVIDER makes the provider seem another:
 *
 *   pinning            it asks for what an RDMA device does: pinned pages, and local buffers registered
 *   no-remote          it refuses to register memory for remote access
 *   pinning-no-local   it is pinning, and refuses the local buffers of writes and reads
 */
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdlib.h>
#include <string.h>

#include "spy.h"

struct spy_counts spy_counts;

static void *real;

__attribute__((constructor)) static void load(void) { real = dlopen(REAL, RTLD_NOW); }

#define REAL_CALL(name) ((__typeof__(name) *)dlsym(real, #name))

/* Makes `table` a copy of itself in which `call` is `replacement`, and keeps the original. */
#define INTERCEPT(table, original, call, replacement)                                             \
    do {                                                                                          \
        static __typeof__(*(table)) copy;                                                         \
        if ((table) != &copy) original = (table), copy = *(table);                                \
        copy.call = replacement;                                                                  \
        (table) = &copy;                                                                          \
    } while (0)

static struct fi_ops_fabric *fabric_calls;
static struct fi_ops_domain *domain_calls;
static struct fi_ops_mr *memory_calls;
static struct fi_ops *region_calls;
static struct fi_ops_msg *message_calls;
static struct fi_ops_rma *rma_calls;

static int provider_is(const char *trait) {
    const char *traits = getenv("SPY_PROVIDER");
    return traits && strstr(traits, trait);
}

static ssize_t counted(ssize_t result, _Atomic long *count, size_t amount) {
    if (result == 0) *count += amount;
    return result;
}

static ssize_t spy_send(struct fid_ep *ep, const void *data, size_t len, void *descriptor,
                        fi_addr_t to, void *context) {
    return counted(message_calls->send(ep, data, len, descriptor, to, context), &spy_counts.messages, 1);
}

static ssize_t spy_inject(struct fid_ep *ep, const void *data, size_t len, fi_addr_t to) {
    return counted(message_calls->inject(ep, data, len, to), &spy_counts.messages, 1);
}

/* A write that completed before its delivery would let a flush return too early. */
static ssize_t spy_write(struct fid_ep *ep, const struct fi_msg_rma *write, uint64_t flags) {
    if (!(flags & FI_DELIVERY_COMPLETE)) return -FI_EINVAL;
    return counted(rma_calls->writemsg(ep, write, flags), &spy_counts.written, write->msg_iov->iov_len);
}

static ssize_t spy_read(struct fid_ep *ep, void *data, size_t len, void *descriptor, fi_addr_t from,
                        uint64_t address, uint64_t key, void *context) {
    ssize_t result = rma_calls->read(ep, data, len, descriptor, from, address, key, context);
    return counted(result, &spy_counts.read, len);
}

static int spy_close(struct fid *region) {
    spy_counts.open_exposures--;
    return region_calls->close(region);
}

static int spy_register(struct fid *domain, const void *start, size_t len, uint64_t access,
                        uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **region,
                        void *context) {
    int remote = (access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0;
    if (remote ? provider_is("no-remote") : access & (FI_READ | FI_WRITE) && provider_is("no-local")) {
        spy_counts.refusals++;
        return -FI_ENOMEM;
    }
    int result = memory_calls->reg(domain, start, len, access, offset, key, flags, region, context);
    if (result == 0 && remote) {
        spy_counts.exposures++;
        spy_counts.open_exposures++;
        INTERCEPT((*region)->fid.ops, region_calls, close, spy_close);
    }
    return result;
}

static int spy_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                        void *context) {
    int result = domain_calls->endpoint(domain, info, ep, context);
    /* The provider opens endpoints of other types for its own use. */
    if (result != 0 || info->ep_attr->type != FI_EP_RDM) return result;
    INTERCEPT((*ep)->msg, message_calls, send, spy_send);
    (*ep)->msg->inject = spy_inject;
    INTERCEPT((*ep)->rma, rma_calls, read, spy_read);
    (*ep)->rma->writemsg = spy_write;
    return 0;
}

static int spy_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                      void *context) {
    int result = fabric_calls->domain(fabric, info, domain, context);
    if (result != 0) return result;
    INTERCEPT((*domain)->ops, domain_calls, endpoint, spy_endpoint);
    INTERCEPT((*domain)->mr, memory_calls, reg, spy_register);
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) {
    int result = REAL_CALL(fi_fabric)(attributes, fabric, context);
    if (result == 0) INTERCEPT((*fabric)->ops, fabric_calls, domain, spy_domain);
    return result;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **list) {
    int result = REAL_CALL(fi_getinfo)(version, node, service, flags, hints, list);
    if (result == 0 && provider_is("pinning"))
        for (struct fi_info *info = *list; info; info = info->next)
            info->domain_attr->mr_mode |= FI_MR_ALLOCATED | FI_MR_LOCAL;
    return result;
}

struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL_CALL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL_CALL(fi_freeinfo)(info); }
const char *fi_strerror(int code) { return REAL_CALL(fi_strerror)(code); }
