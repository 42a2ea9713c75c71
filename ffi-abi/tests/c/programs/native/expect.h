/* Checks of what madrigal.h gives. */
#include <madrigal.h>
#include <string.h>

#include "../check.h"

#define EXPECT(call, result) \
	do { \
		mdg_result result_ = (call); \
		if (result_ != (result)) { \
			fprintf(stderr, "%s:%d: %s gave %s: %s\n", __FILE__, __LINE__, #call, \
				mdg_result_name(result_), mdg_last_error()); \
			exit(1); \
		} \
	} while (0)
#define OK(call) EXPECT(call, MDG_OK)
#define SAYS(text) CHECK(strstr(mdg_last_error(), text))
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CONTROL(simulator, ...) \
	do { \
		const char *words_[] = {__VA_ARGS__}; \
		OK(mdg_simulator_control(simulator, words_, COUNT(words_), NULL, NULL)); \
	} while (0)
