/* Pools, and what they do with bad input. */
#include "client.h"

static struct client owner;
static uint32 one_mad[] = { sizeof(MAD) };

static IB_HANDLE fixed_pool(uint32 count)
{
	IB_HANDLE pool;

	CHECK_EQ(iba_gsi_create_dgrm_pool(owner.service, count, 1, one_mad, 0, &pool), FSUCCESS);
	return pool;
}

static void elements_start_zeroed_with_contiguous_buffers(void)
{
	static const uint8 zeros[sizeof(MAD)];
	uint32 sizes[] = { 40, 24 };
	IB_HANDLE pool;

	CHECK_EQ(iba_gsi_create_dgrm_pool(owner.service, 1, 2, sizes, 100, &pool), FSUCCESS);
	IBT_DGRM_ELEMENT *element = take(pool);
	IBT_BUFFER *first = element->Element.pBufferList, *second = first->pNextBuffer;
	CHECK(first->ByteCount == 40 && second->ByteCount == 24 && !second->pNextBuffer);
	CHECK(second->pData == (uint8 *)first->pData + 40);
	CHECK(!memcmp(second->pData, zeros, sizeof(MAD)) && !memcmp(element->Element.pContext, zeros, 100));
	CHECK(element->Allocated && !element->OnSendQ && !element->RemoteLID && !NEXT(element));
	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FSUCCESS);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
}

static void put_keeps_context_byte_count_and_data(void)
{
	IB_HANDLE pool = fixed_pool(1);
	IBT_DGRM_ELEMENT *element = take(pool);

	CHECK(!element->Element.pContext);
	element->Element.pContext = (void *)3;
	element->Element.pBufferList->ByteCount = 24;
	GsiDgrmGetSendMad(element)->Data[2000] = 7;
	CHECK_EQ(DgrmPoolPut(element), FSUCCESS);
	CHECK(take(pool) == element && element->Element.pContext == (void *)3);
	CHECK(element->Element.pBufferList->ByteCount == 24 && GsiDgrmGetSendMad(element)->Data[2000] == 7);
	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FSUCCESS);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
}

static void a_short_get_succeeds_and_an_empty_one_fails(void)
{
	IB_HANDLE pool = fixed_pool(3);
	IBT_DGRM_ELEMENT *list, *none = NULL;
	uint32 count = 5, zero = 0;

	CHECK_EQ(iba_gsi_dgrm_pool_get(pool, &zero, &none), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_get(pool, &count, &list), FSUCCESS);
	CHECK(count == 3 && NEXT(NEXT(list)) && !NEXT(NEXT(NEXT(list))));
	CHECK_EQ(iba_gsi_dgrm_pool_get(pool, &count, &none), FINSUFFICIENT_RESOURCES);
	CHECK(count == 3 && !none && iba_gsi_dgrm_pool_count(pool) == 0 && iba_gsi_dgrm_pool_total(pool) == 3);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_grow(pool, 1), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_put(list), FSUCCESS);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
}

static void a_growable_pool_grows_only_when_told(void)
{
	IBT_DGRM_ELEMENT *element;
	IB_HANDLE pool;
	uint32 one = 1;

	CHECK_EQ(iba_gsi_create_growable_dgrm_pool(owner.service, 0, 1, one_mad, 0, &pool), FSUCCESS);
	CHECK_EQ(iba_gsi_dgrm_pool_get(pool, &one, &element), FINSUFFICIENT_RESOURCES);
	CHECK_EQ(iba_gsi_dgrm_pool_grow(pool, 2), FSUCCESS);
	iba_gsi_dgrm_pool_grow_as_needed(pool, 2, 100, 10);
	CHECK_EQ(iba_gsi_dgrm_pool_total(pool), 2);
	iba_gsi_dgrm_pool_grow_as_needed(pool, 3, 100, 10);
	CHECK_EQ(iba_gsi_dgrm_pool_total(pool), 12);
	iba_gsi_dgrm_pool_grow_as_needed(pool, 50, 15, 10);
	iba_gsi_dgrm_pool_grow_as_needed(pool, 50, 4, 10);
	CHECK_EQ(iba_gsi_dgrm_pool_count(pool), 15);
	element = take(pool);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FINVALID_STATE);
	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FSUCCESS);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
}

static void each_element_of_a_mixed_list_goes_to_its_own_pool(void)
{
	IB_HANDLE small = fixed_pool(1), large = fixed_pool(2);
	IBT_DGRM_ELEMENT *first = take(large), *second = take(small), *third = take(large);

	first->Element.pNextElement = &second->Element;
	second->Element.pNextElement = &third->Element;
	CHECK_EQ(iba_gsi_dgrm_pool_put(first), FSUCCESS);
	CHECK(iba_gsi_dgrm_pool_count(small) == 1 && iba_gsi_dgrm_pool_count(large) == 2);
	CHECK(!iba_gsi_destroy_dgrm_pool(small) && !iba_gsi_destroy_dgrm_pool(large));
}

static void a_double_put_is_refused(void)
{
	IB_HANDLE pool = fixed_pool(2);
	IBT_DGRM_ELEMENT *element = take(pool);

	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FSUCCESS);
	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_post_send(owner.service, element), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_count(pool), 2);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FINVALID_PARAMETER);
}

static void a_list_with_a_foreign_element_or_a_loop_is_refused_whole(void)
{
	IBT_DGRM_ELEMENT *element = take(owner.pool), foreign = *element;
	IBT_ELEMENT *tails[] = { &foreign.Element, &element->Element, (IBT_ELEMENT *)8 };

	for (int i = 0; i < 3; i++) {
		element->Element.pNextElement = tails[i];
		CHECK_EQ(iba_gsi_dgrm_pool_put(element), FINVALID_PARAMETER);
		CHECK_EQ(iba_gsi_post_send(owner.service, element), FINVALID_PARAMETER);
		CHECK_EQ(iba_gsi_dgrm_pool_count(owner.pool), 7);
	}
	CHECK_EQ(iba_gsi_dgrm_len(&foreign, 0), 0);
	element->Element.pNextElement = NULL;
	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FSUCCESS);
}

static void pool_sizes_cannot_overflow(void)
{
	uint32 huge[] = { 0x80000000, 0x80000000, 16 };
	IB_HANDLE pool = NULL, service = owner.service;

	CHECK_EQ(iba_gsi_create_dgrm_pool(service, 1, 3, huge, 0, &pool), FINSUFFICIENT_RESOURCES);
	CHECK_EQ(iba_gsi_create_dgrm_pool(service, 0x200000, 1, one_mad, 0, &pool), FINSUFFICIENT_RESOURCES);
	CHECK_EQ(iba_gsi_create_dgrm_pool(service, 1, 1, one_mad, UINT32_MAX, &pool), FINSUFFICIENT_RESOURCES);
	CHECK_EQ(iba_gsi_create_dgrm_pool(service, 1, UINT32_MAX, huge, 0, &pool), FINSUFFICIENT_RESOURCES);
	CHECK(!pool);
	CHECK_EQ(iba_gsi_create_growable_dgrm_pool(service, 2, 1, one_mad, 0, &pool), FSUCCESS);
	CHECK_EQ(iba_gsi_dgrm_pool_grow(pool, UINT32_MAX), FINSUFFICIENT_RESOURCES);
	CHECK_EQ(iba_gsi_dgrm_pool_total(pool), 2);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
}

static void null_pointers_are_refused(void)
{
	IBT_DGRM_ELEMENT *list;
	IB_HANDLE out = NULL;
	uint8 *buffer = NULL;
	uint32 one = 1;

	CHECK_EQ(iba_gsi_register_class(4, 1, 0, 0, NULL, NULL, NULL, &out), FINVALID_PARAMETER);
	CHECK(strstr(iba_gsi_last_error(), "NULL"));
	CHECK_EQ(iba_gsi_register_class(4, 1, 0, 0, NULL, NULL, record_received, NULL), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_register_class(4, 1, 8, 0, NULL, NULL, record_received, &out), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_create_dgrm_pool(owner.service, 1, 1, NULL, 0, &out), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_create_dgrm_pool(owner.service, 1, 0, one_mad, 0, &out), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_create_dgrm_pool(owner.service, 1, 1, one_mad, 0, NULL), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_get(owner.pool, NULL, &list), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_get(owner.pool, &one, NULL), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_put(NULL), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_post_send(owner.service, NULL), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_query_ports(owner.service, NULL, &one), FINVALID_PARAMETER);
	CHECK(!iba_gsi_dgrm_len(NULL, 20) && !iba_gsi_coalesce_dgrm(NULL, &buffer, 20));
	CHECK(!out && !buffer && iba_gsi_dgrm_pool_count(owner.pool) == 8);
}

static void stale_and_foreign_handles_are_refused(void)
{
	IBT_DGRM_ELEMENT *element = compose(&owner, MCLASS_PERF, MMTHD_GET, 0), *list;
	struct client gone;
	uint32 one = 1;
	IB_HANDLE out;

	open_client(&gone, MCLASS_PERF, GSI_REGISTER_NONE);
	close_client(&gone);
	IB_HANDLE services[] = { NULL, gone.service, owner.pool, &gone };
	IB_HANDLE pools[] = { NULL, gone.pool, owner.service, &gone };
	for (int i = 0; i < 4; i++) {
		CHECK_EQ(iba_gsi_deregister_class(services[i]), FINVALID_PARAMETER);
		CHECK_EQ(iba_gsi_post_send(services[i], element), FINVALID_PARAMETER);
		CHECK_EQ(iba_gsi_create_dgrm_pool(services[i], 1, 1, one_mad, 0, &out), FINVALID_PARAMETER);
		CHECK_EQ(iba_gsi_destroy_dgrm_pool(pools[i]), FINVALID_PARAMETER);
		CHECK_EQ(iba_gsi_dgrm_pool_get(pools[i], &one, &list), FINVALID_PARAMETER);
		CHECK_EQ(iba_gsi_dgrm_pool_grow(pools[i], 1), FINVALID_PARAMETER);
		iba_gsi_dgrm_pool_grow_as_needed(pools[i], 1, 1, 1);
		CHECK(!iba_gsi_dgrm_pool_count(pools[i]) && !iba_gsi_dgrm_pool_total(pools[i]));
	}
	CHECK_EQ(iba_gsi_dgrm_pool_put(element), FSUCCESS);
}

int main(void)
{
	int descriptors = open_descriptors();

	open_client(&owner, MCLASS_PERF, GSI_REGISTER_NONE);
	RUN(elements_start_zeroed_with_contiguous_buffers);
	RUN(put_keeps_context_byte_count_and_data);
	RUN(a_short_get_succeeds_and_an_empty_one_fails);
	RUN(a_growable_pool_grows_only_when_told);
	RUN(each_element_of_a_mixed_list_goes_to_its_own_pool);
	RUN(a_double_put_is_refused);
	RUN(a_list_with_a_foreign_element_or_a_loop_is_refused_whole);
	RUN(pool_sizes_cannot_overflow);
	RUN(null_pointers_are_refused);
	RUN(stale_and_foreign_handles_are_refused);
	close_client(&owner);
	check_nothing_is_left(descriptors);
	return 0;
}
