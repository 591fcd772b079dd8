/* Part of pami.h: types and data functions. */
#ifndef KERNEL_RMA_PAMI_TYPE_H
#define KERNEL_RMA_PAMI_TYPE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

extern pami_type_t PAMI_TYPE_BYTE, PAMI_TYPE_SIGNED_CHAR, PAMI_TYPE_UNSIGNED_CHAR,
    PAMI_TYPE_SIGNED_SHORT, PAMI_TYPE_UNSIGNED_SHORT, PAMI_TYPE_SIGNED_INT, PAMI_TYPE_UNSIGNED_INT,
    PAMI_TYPE_SIGNED_LONG, PAMI_TYPE_UNSIGNED_LONG, PAMI_TYPE_SIGNED_LONG_LONG,
    PAMI_TYPE_UNSIGNED_LONG_LONG;
extern pami_type_t PAMI_TYPE_FLOAT, PAMI_TYPE_DOUBLE, PAMI_TYPE_LONG_DOUBLE;
extern pami_type_t PAMI_TYPE_SINGLE_COMPLEX, PAMI_TYPE_DOUBLE_COMPLEX;
extern pami_type_t PAMI_TYPE_LOGICAL1, PAMI_TYPE_LOGICAL2, PAMI_TYPE_LOGICAL4, PAMI_TYPE_LOGICAL8;
/* A value and its index, as a C structure of the two. */
extern pami_type_t PAMI_TYPE_LOC_2INT, PAMI_TYPE_LOC_2FLOAT, PAMI_TYPE_LOC_2DOUBLE,
    PAMI_TYPE_LOC_SHORT_INT, PAMI_TYPE_LOC_FLOAT_INT, PAMI_TYPE_LOC_DOUBLE_INT,
    PAMI_TYPE_LOC_LONG_INT, PAMI_TYPE_LOC_LONGDOUBLE_INT;

/* These are names, and cannot be called. All but the first two need a type that is built from one
 * predefined type. */
extern pami_data_function PAMI_DATA_COPY, PAMI_DATA_NOOP;
extern pami_data_function PAMI_DATA_MAX, PAMI_DATA_MIN, PAMI_DATA_SUM, PAMI_DATA_PROD;
extern pami_data_function PAMI_DATA_LAND, PAMI_DATA_LOR, PAMI_DATA_LXOR;
extern pami_data_function PAMI_DATA_BAND, PAMI_DATA_BOR, PAMI_DATA_BXOR;
extern pami_data_function PAMI_DATA_MAXLOC, PAMI_DATA_MINLOC;

/* A type is built with a cursor. Each addition moves it by offset, then places count items and moves
 * it by stride after each. Where it ends up is the extent, at which the type repeats without end. */
pami_result_t PAMI_Type_create(pami_type_t *type);
pami_result_t PAMI_Type_add_simple(pami_type_t type, size_t bytes, size_t offset, size_t count,
                                   size_t stride);
pami_result_t PAMI_Type_add_typed(pami_type_t type, pami_type_t subtype, size_t offset,
                                  size_t count, size_t stride);
pami_result_t PAMI_Type_complete(pami_type_t type, size_t atom_size);
/* Operations and other types that use it are not affected. */
pami_result_t PAMI_Type_destroy(pami_type_t *type);
pami_result_t PAMI_Type_query(pami_type_t type, pami_configuration_t configuration[],
                              size_t num_configs);

/* The bytes belong to the type, and mean the same on every task. */
pami_result_t PAMI_Type_serialize(pami_type_t type, void **address, size_t *size);
pami_result_t PAMI_Type_deserialize(pami_type_t *type, void *address, size_t size);

/* Passes size bytes through data_fn. An offset counts bytes of data, not of memory. */
pami_result_t PAMI_Type_transform_data(void *src_addr, pami_type_t src_type, size_t src_offset,
                                       void *dst_addr, pami_type_t dst_type, size_t dst_offset,
                                       size_t size, pami_data_function data_fn, void *cookie);

#ifdef __cplusplus
}
#endif

#endif
